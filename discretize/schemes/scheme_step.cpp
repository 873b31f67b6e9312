#include <mirrorflow/discretize/scheme.hpp>

#include <utility>

namespace mirrorflow {

StepWeights::StepWeights(const MirrorFlow& flow, const Step& step) {
  const Weights own = flow.weights(step.time);
  next = flow.weights(step.end);
  const Weights now = own.on_scale_of(next);
  const FlowDefinition& definition = flow.definition();
  const double scale = 1 / next.weight;
  theta = (next.weight - now.weight) * scale;
  kept = now.weight * scale;
  stiffness = now.stiffness(definition.mu) * scale;
  next_stiffness = next.stiffness(definition.mu) * scale;
  shrink = (next.shrinkage - now.shrinkage) * scale;
  divisor = stiffness + definition.mu * theta + (definition.anchored ? shrink : 0);
}

SchemeStep::SchemeStep(const MirrorFlow& owner, const Step& current, MethodState& method_state)
    : flow(owner),
      step(current),
      state(method_state),
      weights(owner, current),
      x(TileOut(state.tiles[point_and_dual_tile]).columns(0, flow.dimension())),
      y(TileOut(state.tiles[point_and_dual_tile]).columns(flow.dimension(), flow.dimension())),
      w(state.tiles[mirror_tile]),
      p(state.tiles[query_tile]),
      gradient(state.tiles[gradient_tile]),
      point_dual_(state.tiles[point_dual_tile]),
      query_dual_(state.tiles[query_dual_tile]) {}

void SchemeStep::take(const Scheme& scheme) {
  by_hand_ = !scheme.uses_only_moves();
  may_write_dual_ = by_hand_ && scheme.moves_dual();
  scheme.advance(*this);
  // A scheme that makes no move at all keeps the whole state itself.
  if (has_moved_) follow_dual();
}

void SchemeStep::follow_dual() {
  if (may_write_dual_) flow.geometry().to_primal(y, w);
}

void SchemeStep::ask_at_mix() {
  follow_dual();
  ask_at_mix({w, y}, p);
}

void SchemeStep::mix_query(Mirrored trial) {
  has_moved_ = true;
  state.numbers[0] = 0;
  query_is_mix_ = flow.definition().accelerated;
  if (query_is_mix_) {
    p = x + weights.theta * (trial.primal - x);
  } else {
    p = trial.primal;
  }
  if (query_dual_.cols() == 0) return;
  query_dual_is_owed_ = query_is_mix_ && !flow.geometry().has_underflow(p);
  if (query_dual_is_owed_) return;
  query_is_mix_ ? flow.geometry().dual_of_mix(p, weights.theta, {x, point_dual_}, trial, query_dual_)
                : flow.geometry().canonical_dual(trial, query_dual_);
}

void SchemeStep::ask_at_mix(Mirrored trial, TileIn noise_point) {
  mix_query(trial);
  noise_was_at_query_ = noise_point.data() == p.data();
  flow.noisy_gradient(step, p, noise_point, gradient);
  ++state.gradient_calls;
}

void SchemeStep::mix_point_and_ask() {
  if (by_hand_ || !flow.definition().accelerated || query_dual_.cols() > 0) {
    ask_at_mix();
    return mix_point();
  }
  mix_point();
  state.numbers[0] = 1;
  point_is_query_ = true;
  flow.noisy_gradient(step, x, x, gradient);
  ++state.gradient_calls;
}

void SchemeStep::ask_at(TileIn point) {
  has_moved_ = true;
  p = point;
  note_query(false);
  flow.noisy_gradient(step, p, p, gradient);
  ++state.gradient_calls;
}

void SchemeStep::note_query(bool point_is_query) {
  state.numbers[0] = 0;
  query_dual_is_owed_ = query_dual_.cols() > 0;
  query_is_mix_ = false;
  point_is_query_ = point_is_query;
  noise_was_at_query_ = true;
}

TileIn SchemeStep::query_dual() const {
  if (std::exchange(query_dual_is_owed_, false)) flow.geometry().to_dual(p, query_dual_);
  return query_dual_.cols() > 0 ? TileIn(query_dual_) : query();
}

void SchemeStep::dual_target(TileOut out) const {
  const double keep = weights.stiffness / weights.divisor;
  const double gain = weights.theta / weights.divisor;
  if (const double mu = flow.definition().mu; mu > 0) {
    out = keep * y + gain * (mu * query_dual() - gradient);
  } else {
    out = keep * y - gain * gradient;
  }
}

void SchemeStep::dual_step() {
  dual_target(y);
  flow.geometry().to_primal(y, w);
  query_is_mix_ = false;
}

void SchemeStep::mix_point() {
  follow_dual();
  point_is_query_ = query_is_mix_;
  if (query_is_mix_ && !by_hand_) {
    x = p;
    if (point_dual_.cols() > 0) point_dual_ = query_dual();
  } else if (point_dual_.cols() > 0) {
    Scratch mixed(x);
    mixed = x + weights.theta * (w - x);
    flow.geometry().dual_of_mix(mixed, weights.theta, {x, point_dual_}, {w, y}, point_dual_);
    x = mixed;
  } else {
    x += weights.theta * (w - x);
  }
  query_is_mix_ = false;
}

void SchemeStep::descend_from_query(double length) {
  query_is_mix_ = point_is_query_ = false;
  if (query_dual_is_owed_ && flow.geometry().descend(p, gradient, length, x)) return;
  Scratch dual(x);
  dual = query_dual() - length * gradient;
  flow.geometry().to_primal(dual, x);
  if (point_dual_.cols() > 0) flow.geometry().canonical_dual({x, dual}, point_dual_);
}

std::array<double, step_number_names.size()> step_numbers(const SchemeStep& step) {
  const StepWeights& weights = step.weights;
  const double scale = weights.next.weight;
  return {step.step.time,
          static_cast<double>(step.step.number),
          step.step.size(),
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
