#pragma once

#include <mirrorflow/discretize/study/experiment.hpp>

namespace mirrorflow {

struct Tables;

/// An experiment as the user gave it.
struct Source {
  std::string name = "experiment";  ///< for messages
  std::string text{};
  std::filesystem::path folder{};        ///< that its paths are relative to
  std::vector<std::string> overrides{};  ///< each `dotted.key=value`
  std::function<Tables()> tables{};      ///< more overrides, from a program
  bool drops_steps = false;              ///< run.steps no longer counts, as in a sweep of dt
  Study study{};                         ///< its objects count, and so do its keys if there is no text

  static Source from_file(const std::filesystem::path& path);
  /// The file with the overrides applied. Of a saved experiment, only what its user gave.
  Tables parse() const;
  Study read() const;
};

/// Reads the source, and resolves it with the files that it names.
Experiment read_experiment(const Source& source, Command command);

}  // namespace mirrorflow
