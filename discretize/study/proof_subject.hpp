#pragma once

#include <mirrorflow/discretize/prove/assertion.hpp>
#include <mirrorflow/discretize/prove/iteration.hpp>
#include <mirrorflow/discretize/study/experiment.hpp>

namespace mirrorflow {

/// One method of an experiment, as `prove` reads it.
class ProofSubject {
 public:
  enum class Claim : std::uint8_t { decay, lower_bound, ledger };

  ProofSubject(const Experiment& experiment, const MethodSpec& spec);

  const Experiment& experiment;
  const MethodSpec& spec;
  const std::shared_ptr<const Method> method;
  proof::NoiseClass noise;
  std::optional<proof::EnergyClaim> energy;
  bool claims_ledger = false;
  /// Its steps and allowance; nothing if it is continuous, or only code.
  std::optional<WrittenScheme> written;
  Expression measure;
  std::vector<double> times;

  /// For the experiment's class, but with this constraint. It throws Unreadable.
  std::shared_ptr<const proof::Dynamics> dynamics(Constraint constraint) const;
  proof::Assertion assertion(Claim claim, const proof::Dynamics& dynamics) const;
  /// Whether its formulas would mean the same on another problem of the class.
  bool can_be_replayed() const;
  /// The states, t and k, for printing a formula.
  StateLayout names() const;
};

}  // namespace mirrorflow
