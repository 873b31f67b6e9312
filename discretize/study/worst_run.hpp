#pragma once

#include <mirrorflow/discretize/prove/witness.hpp>
#include <mirrorflow/discretize/study/proof_subject.hpp>

namespace mirrorflow {

/// The run with the largest measure so far, among those on the examples that the solver finds.
class WorstRun {
 public:
  explicit WorstRun(const ProofSubject& subject) : subject_(subject) {}

  /// As a proof::Replay. It tries the example in as few dimensions as reach the bound.
  bool operator()(const proof::UnknownProblem& problem, const gram::GramMatrix& example, double bound,
                  bool is_final);

  double value = not_a_number;
  std::optional<Study> study;

 private:
  void run_on(proof::Witness witness);

  const ProofSubject& subject_;
};

}  // namespace mirrorflow
