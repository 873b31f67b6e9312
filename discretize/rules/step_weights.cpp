#include <mirrorflow/discretize/rules/step_weights.hpp>

namespace mirrorflow {

StepWeights::StepWeights(const MirrorFlow& flow, const Step& step) {
  // In this order, since the schedule remembers the last two times.
  const Weights own = flow.weights(step.time);
  *this = {flow.definition(), own, flow.weights(step.end)};
}

// One copy of these two, so that single steps and strides round alike.

[[gnu::noinline]] StepWeights::StepWeights(const FlowDefinition& definition, const Weights& at_start,
                                           const Weights& at_end)
    : next(at_end) {
  const Weights now = at_start.log_scale == next.log_scale ? at_start : at_start.on_scale_of(next);
  const double scale = 1 / next.weight;
  theta = (next.weight - now.weight) * scale;
  kept = now.weight * scale;
  stiffness = now.stiffness(definition.mu) * scale;
  next_stiffness = next.stiffness(definition.mu) * scale;
  shrink = (next.shrinkage - now.shrinkage) * scale;
  divisor = stiffness + definition.mu * theta + (definition.anchored ? shrink : 0);
}

[[gnu::noinline]] StepNumbers step_numbers(const Step& step, const StepWeights& weights) {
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

void write_step_numbers(const MirrorFlow& flow, const StepBlock& block, TileOut out) {
  Scratch times(block.count + 1, 1);
  for (Index k = 0; k <= block.count; ++k) times(k) = block.grid.time(block.first + k, block.level);
  const std::vector<Weights> weights = flow.schedule().at_each(times);
  const Step any{.noise = block.noise};
  for (Index k = 0; k < block.count; ++k) {
    const StepNumbers numbers = step_numbers(any, {flow.definition(), weights[k], weights[k + 1]});
    for (Index n = usual_step_numbers; n < std::ssize(numbers); ++n)
      out(k, n - usual_step_numbers) = numbers[n];
  }
}

}  // namespace mirrorflow
