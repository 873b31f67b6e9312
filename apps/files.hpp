#pragma once

// Studies that read and write files. Link mirrorflow::files.

#include <mirrorflow/apps/sweep/sweep.hpp>
#include <mirrorflow/discretize/study.hpp>

namespace mirrorflow {

/// An experiment file. Of a saved one, only what its user gave.
Study read_study(const std::filesystem::path& file);

/// A study's keys as an experiment file. Its objects are left out.
std::string study_text(const Study& study);

/// resolve(), reading the data and the increments that the study names.
Experiment load(const Study& study, Command command);

struct SaveOptions {
  std::filesystem::path folder;
  bool force = false;  ///< replace the results that are there
  bool report = true;
};

/// Writes the results folder. Returns why the report has no figures, if it has none.
std::optional<std::string> save(const Outcome& outcome, const SaveOptions& options);

/// Runs a grid of studies. Each of `assignments` is `key=[v1, v2, ...]`, as for --sweep.
Sweep run_sweep(const Study& study, Command command, const std::vector<std::string>& assignments,
                const std::optional<SaveOptions>& saving = {});

}  // namespace mirrorflow
