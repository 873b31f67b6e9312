#pragma once

// The readers of an experiment's tables. Each checks its values once, and writes its defaults back.

#include <mirrorflow/apps/experiment/experiment.hpp>
#include <mirrorflow/apps/experiment/section.hpp>
#include <mirrorflow/lib/data_matrix.hpp>

namespace mirrorflow {

struct Reading {
  Experiment& experiment;
  Section root;
  std::filesystem::path folder;

  /// The file that `field` names.
  std::filesystem::path locate(const Field& field) const;
  /// Notes and removes the keys that have no effect because of `reason`.
  void ignore(const Section& section, const std::vector<std::string>& keys, std::string_view reason) const;
};

struct ProblemData {
  Dataset dataset;
  std::optional<double> default_radius;
};

/// The keys of [problem], and those of them that read_data() takes.
std::vector<std::string> problem_keys();
std::vector<std::string> data_keys();

ProblemData read_data(const Reading& reading, const Section& problem, bool labels);
Problem read_problem(const Reading& reading);

/// These two set the model.
void read_flow(const Reading& reading, const Problem& problem);
/// Returns whether its formulas allow rotation; if so, it may run again on the rotated problem.
bool read_sde(const Reading& reading, const std::shared_ptr<const Problem>& problem);

void read_methods(const Reading& reading);
/// Returns whether the claims and the methods typed as formulas allow rotation.
bool read_claims(const Reading& reading);
void read_run(const Reading& reading);

/// The names that an [sde]'s formulas may use.
Scope sde_scope(const Experiment& experiment);

}  // namespace mirrorflow
