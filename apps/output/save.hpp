#pragma once

#include <mirrorflow/apps/output/folder.hpp>
#include <mirrorflow/discretize/study/outcome.hpp>

namespace mirrorflow {

/// A low estimate of the size of an experiment's result files.
double expected_bytes(const Experiment& experiment);

/// The files of a run that are known before it.
std::vector<std::string> files_of(Command command);

/// The experiment with every default resolved, its files by their full paths, and the record of what was
/// given.
std::string resolved_text(const Experiment& experiment);

/// Writes the result files, and with `report` the page and its figures. Returns why there are no figures, if
/// there are none. `destination` is where the folder will be moved, if it is made aside.
std::optional<std::string> save_outcome(const Outcome& outcome, ResultFolder& folder, bool report,
                                        const std::optional<std::filesystem::path>& destination = {});

}  // namespace mirrorflow
