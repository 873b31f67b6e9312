#pragma once

// The parts of resolve(). Each checks what the keys of a table mean together, and fills in their defaults.

#include <mirrorflow/discretize/study/experiment.hpp>
#include <mirrorflow/discretize/study/schema.hpp>

namespace mirrorflow {

struct Resolving {
  Experiment& experiment;
  Study& study;     ///< the experiment's resolved one
  KeyValue tables;  ///< the user's keys, for questions that go by name
  FileReader* files;

  /// It is valid until the next ignore().
  Field given(const KeyPath& key) const { return {key.in(tables), key}; }
  FileReader& reader(const KeyPath& key) const;
  /// Refuses two or more of these.
  void allow_one_of(const KeyPath& table, const std::vector<std::string>& rivals) const;

  /// Notes and removes the keys of a table that have no effect because of `reason`.
  void ignore(const KeyPath& table, const std::vector<std::string>& keys, std::string_view reason);
  void note_idle(const KeyPath& key, std::string_view reason) const;
  /// Refuses a key that no command or choice of methods could use. In a saved file it gets a note instead.
  void reject(const KeyPath& key, std::string_view reason) const;

  /// The constants of a table, and behind them those of the [problem].
  Scope parameters(const NamedFormulas& own, const KeyPath& key) const;
};

/// The value of a key, which becomes `usual` if the user gave none.
template <class Held>
const Held& or_default(std::optional<Held>& key, std::type_identity_t<Held> usual) {
  return key ? *key : key.emplace(std::move(usual));
}

/// Defines each as a constant.
void define_parameters(const NamedFormulas& parameters, const KeyPath& key, Scope& scope);

struct ProblemData {
  Dataset dataset;
  std::optional<double> default_radius;
};

ProblemData resolve_data(Resolving& work, bool labels);
Problem resolve_problem(Resolving& work);

/// Which parts of an [sde] have only formulas that may run on a rotated problem.
struct Rotatable {
  bool equation = false;
  bool observables = false;
};

/// These two set the model. An [sde] may be resolved again, once the experiment has its noise_axes.
void resolve_flow_model(Resolving& work, const Problem& problem);
Rotatable resolve_sde_model(Resolving& work, const std::shared_ptr<const Problem>& problem);
/// The names that any formula of an [sde] may use, beside its states.
Scope sde_constants(const Experiment& experiment);

/// The title of the [method] table that has `key` for this method: its own, or another name of its kind.
std::string method_home(const Resolving& work, const std::string& name, const std::string& key);
void resolve_methods(Resolving& work);
/// Returns whether the claims and the methods allow rotation.
bool resolve_claims(Resolving& work);
/// Sets where `verify` begins, and returns the grid from there.
TimeGrid resolve_start(Resolving& work);
void resolve_run(Resolving& work);

/// These three are for `prove`. The first gives a study without a problem a quadratic of the class, if its
/// formulas need one. The second fixes the class, and returns the problem with the constants of that.
bool supply_problem(Resolving& work);
Problem assume_class(Resolving& work, const Problem& problem);
void resolve_proof(Resolving& work);

/// After the others: names the keys and names that do not do what they seem to.
void check_idle_keys(const Resolving& work);

}  // namespace mirrorflow
