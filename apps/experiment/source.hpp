#pragma once

#include <mirrorflow/apps/data/table.hpp>
#include <mirrorflow/apps/experiment/large_matrix.hpp>
#include <mirrorflow/discretize/scheme.hpp>

#include <filesystem>

namespace mirrorflow {

/// What a program hands over in place of files and formulas.
struct Supplied {
  std::shared_ptr<const MemoryTable> data{};
  std::shared_ptr<const Matrix> large_q{};  ///< see Tables
  std::optional<Matrix> increments{};
  std::shared_ptr<const Objective> objective{};
  std::shared_ptr<const Sde> sde{};
  std::map<std::string, std::shared_ptr<const Scheme>> schemes{};
};

/// An experiment as the user gave it.
struct Source {
  std::string name = "experiment";  ///< for messages
  std::string text{};
  std::filesystem::path folder{};         ///< that its paths are relative to
  std::vector<std::string> overrides{};   ///< each `dotted.key=value`
  std::function<toml::table()> tables{};  ///< more overrides, from a program
  bool drops_steps = false;               ///< run.steps no longer counts, as in a sweep of dt
  Supplied supplied{};

  static Source from_file(const std::filesystem::path& path);
  /// The file with the overrides applied. Of a saved experiment, only what its user gave.
  Tables parse() const;
};

/// The table that `key=value` spells. A value that is not TOML is taken as text, since shells strip quotes.
toml::table parse_assignment(const std::string& assignment);

}  // namespace mirrorflow
