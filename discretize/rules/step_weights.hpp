#pragma once

#include <mirrorflow/discretize/method_rule.hpp>

namespace mirrorflow {

/// The flow's weights on one step from t to t+, divided by A+ so that exponential weights do not overflow.
struct StepWeights {
  StepWeights(const MirrorFlow& flow, const Step& step);

  Weights next;           ///< at t+, as the flow gives them
  double theta;           ///< a/A+, with a = A+ - A
  double kept;            ///< A/A+
  double stiffness;       ///< S/A+
  double next_stiffness;  ///< S+/A+
  double shrink;          ///< (s+ - s)/A+
  double divisor;         ///< (S + mu a + [anchored] (s+ - s))/A+

  /// M = S A+/a^2.
  double inverse_step() const { return stiffness / (theta * theta); }
};

using StepNumbers = std::array<double, step_number_names.size()>;

/// The numbers that an update may read. A, a, S, s and ds share a scale that is 1 until they would overflow,
/// so their ratios are always right.
inline StepNumbers step_numbers(const Step& step, const StepWeights& weights) {
  const double scale = weights.next.weight;
  return {step.time,
          static_cast<double>(step.number),
          step.size(),
          weights.theta,
          weights.theta * scale,
          weights.kept * scale,
          scale,
          weights.stiffness * scale,
          weights.shrink * scale,
          weights.inverse_step(),
          weights.next.shrinkage - weights.shrink * scale};
}

}  // namespace mirrorflow
