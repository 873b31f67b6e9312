#pragma once

#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/formula/passes/linear_step.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>
#include <mirrorflow/sde/model/compiled_strider.hpp>

namespace mirrorflow {

/// The steps of a linear rule on sparse rows, at the cost of their entries. The vectors live in
/// MethodState::factored, and the tiles show them after each single step.
class SparseSteps final : public Strider {
 public:
  /// Null unless the rows are sparse enough and the rule is a LinearStep.
  static std::shared_ptr<const SparseSteps> of(const MirrorFlow& flow, const StridingRule& rule);
  SparseSteps(const LinearModel& model, LinearStep step, const StridingRule& rule);

  /// From the tiles, once they have their starts.
  void start(MethodState& state) const;
  /// `dense` is the rule's own step on the tiles. It is needed for what only observers read.
  void advance(const Step& step, MethodState& state, const std::function<void()>& dense) const;

  double shortest_slice() const override { return 64; }
  std::unique_ptr<Stride> begin(MethodState& state) const override;

 private:
  class Steps;

  const LinearModel& model_;
  LinearStep step_;
  StridingRule rule_;
  bool reads_more_numbers_;
  Program coefficients_;                 // and whether the positives are so
  std::optional<Program> next_numbers_;  // if a step depends on those of the one before
};

}  // namespace mirrorflow
