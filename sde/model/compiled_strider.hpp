#pragma once

#include <mirrorflow/lib/formula/passes/loop_plan.hpp>
#include <mirrorflow/sde/stride.hpp>

namespace mirrorflow {

/// Every rule's first uniform inputs are t, k and dt.
inline constexpr Index usual_step_numbers = 3;
/// Whether it reads one of those that the step supplies after them.
bool reads_more_numbers(const Rule& rule);

/// The rule that a method's Program runs, and what the method does around it.
struct StridingRule {
  LoopRule loop;
  double gradient_calls = 0;  ///< of a step
  std::vector<Expression> positives{};  ///< uniform values that the method refuses unless positive and finite
  /// Writes the uniform inputs after the usual ones, a column for each step. It is called if they are read.
  std::function<void(const StepBlock& block, TileOut numbers)> more_numbers{};
};

/// A uniform state that stays 1 for as long as all of `positives` are positive and finite.
Expression add_guard(Rule& rule, std::span<const Expression> positives);

/// Strides in machine code, once a run is long enough to have it made.
std::shared_ptr<const Strider> compiled_strider(StridingRule rule);

}  // namespace mirrorflow
