#include <mirrorflow/discretize/scheme.hpp>

#include <utility>

namespace mirrorflow {

SchemeStep::SchemeStep(const MirrorFlow& owner, const Scheme& scheme, const Step& current,
                       MethodState& method_state)
    : flow(owner),
      step(current),
      state(method_state),
      weights(owner, current),
      x(TileOut(state.tiles[point_and_dual_tile]).columns(0, flow.dimension())),
      y(TileOut(state.tiles[point_and_dual_tile]).columns(flow.dimension(), flow.dimension())),
      w(state.tiles[mirror_tile]),
      p(state.tiles[query_tile]),
      gradient(state.tiles[gradient_tile]),
      scheme_(scheme),
      point_dual_(state.tiles[point_dual_tile]),
      query_dual_(state.tiles[query_dual_tile]) {}

void SchemeStep::take() {
  scheme_.advance(*this);
  // A scheme that makes no move at all keeps the whole state itself.
  if (has_moved_) follow_dual();
}

void SchemeStep::follow_dual() {
  if (!scheme_.uses_only_moves() && scheme_.moves_dual()) flow.geometry().to_primal(y, w);
}

void SchemeStep::ask_at_mix() {
  follow_dual();
  ask_at_mix({w, y}, p);
}

void SchemeStep::mix_query(Mirrored trial) {
  has_moved_ = true;
  query_is_mix_ = flow.definition().accelerated;
  if (query_is_mix_) {
    p = x + weights.theta * (trial.primal - x);
  } else {
    p = trial.primal;
  }
  if (query_dual_.cols() == 0) return;
  query_is_mix_ ? flow.geometry().dual_of_mix(p, weights.theta, {x, point_dual_}, trial, query_dual_)
                : flow.geometry().canonical_dual(trial, query_dual_);
}

void SchemeStep::ask_at_mix(Mirrored trial, TileIn noise_point) {
  mix_query(trial);
  flow.noisy_gradient(step, p, noise_point, gradient);
  ++state.gradient_calls;
}

void SchemeStep::ask_at(TileIn point) {
  has_moved_ = true;
  p = point;
  query_is_mix_ = false;
  if (query_dual_.cols() > 0) flow.geometry().to_dual(p, query_dual_);
  flow.noisy_gradient(step, p, p, gradient);
  ++state.gradient_calls;
}

TileIn SchemeStep::query() const { return scheme_.query(state); }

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
  if (query_is_mix_ && scheme_.uses_only_moves()) {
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
  query_is_mix_ = false;
  Scratch dual(x);
  dual = query_dual() - length * gradient;
  flow.geometry().to_primal(dual, x);
  if (point_dual_.cols() > 0) flow.geometry().canonical_dual({x, dual}, point_dual_);
}

}  // namespace mirrorflow
