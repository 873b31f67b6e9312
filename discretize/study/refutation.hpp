#pragma once

#include <mirrorflow/discretize/study/proof_subject.hpp>

namespace mirrorflow {

/// An experiment in the class that has been run, and what it showed.
struct Refutation {
  Study study;
  std::string detail;
  Index period = 0;
};

/// One on which `verify` finds the claim violated. `when` is where its proof failed.
std::optional<Refutation> refute(const ProofSubject& subject, ProofSubject::Claim claim, double when);

/// For a method that does not change with k: one on which a run from x0 enters a cycle.
std::optional<Refutation> cycling_run(const ProofSubject& subject);

/// For the same: one on which the gap does not fall, so that `verify` finds the claimed exponent violated.
std::optional<Refutation> refute_exponent(const ProofSubject& subject,
                                          const std::optional<Refutation>& cycle);

}  // namespace mirrorflow
