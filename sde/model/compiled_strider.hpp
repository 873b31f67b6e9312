#pragma once

#include <mirrorflow/lib/formula/passes/loop_plan.hpp>
#include <mirrorflow/sde/stride.hpp>

namespace mirrorflow {

/// The rule that a method's Program runs, and what the method does around it.
struct StridingRule {
  LoopRule loop;
  double gradient_calls = 0;            ///< of a step
  std::vector<Expression> positives{};  ///< uniform values that the method refuses unless positive and finite
  /// Writes the uniform inputs after the usual ones, a row for each step. It is called if they are read.
  std::function<void(const StepBlock& block, TileOut numbers)> more_numbers{};
};

/// 1 if all of these are positive and finite, and else 0.
Expression are_positive(std::span<const Expression> values);

/// Strides in machine code, once a run is long enough to have it made.
std::shared_ptr<const Strider> compiled_strider(StridingRule rule);

}  // namespace mirrorflow
