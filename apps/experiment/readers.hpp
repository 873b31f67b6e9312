#pragma once

// The readers of an experiment's tables. Each checks its values once, and writes its defaults back.

#include <mirrorflow/apps/experiment/experiment.hpp>
#include <mirrorflow/apps/experiment/section.hpp>
#include <mirrorflow/lib/data/data_matrix.hpp>

namespace mirrorflow {

struct Reading {
  Experiment& experiment;
  Section root;
  std::filesystem::path folder;
  bool is_saved = false;  ///< whether mirrorflow wrote the file, and nothing tells which keys are the user's

  /// The file that `field` names.
  std::filesystem::path locate(const Field& field) const;
  /// Notes and removes the keys that have no effect because of `reason`.
  void ignore(const Section& section, const std::vector<std::string>& keys, std::string_view reason) const;
  void note_idle(const Field& field, std::string_view reason) const;
  /// Refuses a key that no command or choice of methods could use. In a saved file it gets a note instead.
  void reject(const std::vector<std::string>& tables, const std::string& key, std::string_view reason) const;
  /// The constants of `table`, and behind them those of the [problem].
  Scope parameters(const Section& table) const;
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

/// Which parts of an [sde] have only formulas that may run on a rotated problem.
struct Rotatable {
  bool equation = false;
  bool observables = false;
};

/// These two set the model. An [sde] may be read again, once the experiment has its noise_axes.
void read_flow(const Reading& reading, const Problem& problem);
Rotatable read_sde(const Reading& reading, const std::shared_ptr<const Problem>& problem);

/// The [method] table that has `key` for this method: its own, or the one under another name of its kind.
Section method_table(const Reading& reading, const std::string& name, const std::string& key);
void read_methods(const Reading& reading);
/// Returns whether the claims and the methods typed as formulas allow rotation.
bool read_claims(const Reading& reading);
void read_run(const Reading& reading);
/// After the others: names the keys and names that do not do what they seem to.
void check_idle_keys(const Reading& reading);

/// The names that an [sde]'s formulas may use.
Scope sde_scope(const Experiment& experiment);

}  // namespace mirrorflow
