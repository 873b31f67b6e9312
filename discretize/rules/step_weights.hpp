#pragma once

#include <mirrorflow/discretize/method_rule.hpp>
#include <mirrorflow/sde/stride.hpp>

namespace mirrorflow {

/// The flow's weights on one step from t to t+, divided by A+ so that exponential weights do not overflow.
struct StepWeights {
  StepWeights(const MirrorFlow& flow, const Step& step);
  StepWeights(const FlowDefinition& definition, const Weights& at_start, const Weights& at_end);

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
StepNumbers step_numbers(const Step& step, const StepWeights& weights);

/// For StridingRule::more_numbers.
void write_step_numbers(const MirrorFlow& flow, const StepBlock& block, TileOut out);

}  // namespace mirrorflow
