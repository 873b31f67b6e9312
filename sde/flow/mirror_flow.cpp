#include <mirrorflow/sde/mirror_flow.hpp>

namespace mirrorflow {
namespace {

/// In the order of outputs().
enum FlowColumn : std::uint8_t {
  objective_column,
  gap_column,
  energy_column,
  scaled_energy_column,
  last_gap_column
};

}  // namespace

NoiseStructure MirrorFlow::noise() const {
  const GradientNoise& noise = definition_.noise;
  if (noise.batch > 0) return {NoiseKind::sampled, noise.batch};
  if (!noise.sigma) return {};
  if (!noise.sigma->depends_on_state()) return {NoiseKind::additive, noise.sigma->drivers()};
  if (noise.sigma->has_jumps()) return {NoiseKind::general, noise.sigma->drivers()};
  if (noise.sigma->drivers() == 1) return {NoiseKind::diagonal, 1};
  // With P = X the noise moves only Y and reads only X, so no column changes along another.
  return {definition_.accelerated ? NoiseKind::commutative : NoiseKind::general, noise.sigma->drivers()};
}

void MirrorFlow::drift(double t, TileIn state, TileOut out) const {
  const Weights now = weights(t);
  drift_.run({now.weight, now.weight_slope, now.shrinkage, now.shrinkage_slope}, {state}, out);
}

void MirrorFlow::diffuse(double t, TileIn state, const Increment& increment, TileOut out) const {
  out.setZero();
  const GradientNoise& noise = definition_.noise;
  if (!noise.is_present()) return;
  const Index d = dimension();
  const bool needs_w = !definition_.accelerated && (noise.batch > 0 || noise.sigma->depends_on_state());
  Scratch w(state.rows(), d);
  if (needs_w) geometry().to_primal(state.columns(d, d), w);
  const TileIn query = needs_w ? TileIn(w) : state.columns(0, d);
  const Weights now = weights(t);
  const double gain = -now.weight_slope / now.stiffness(definition_.mu) * std::sqrt(definition_.delta);
  TileOut dual = out.columns(d, d);
  if (noise.sigma) return noise.sigma->add(t, query, increment.values, gain * noise.growth(t), dual);
  // A fresh batch's error has the covariance of sigma dB without a Brownian motion for each row.
  Scratch exact(query);
  problem_->objective().gradient(query, exact);
  problem_->objective().finite_sum()->batch_gradient(query, increment.values, dual);
  dual = gain * std::sqrt(increment.duration) * (dual - exact);
}

void MirrorFlow::add_step_noise(const Step& step, TileIn noise_point, TileOut out) const {
  const GradientNoise& noise = definition_.noise;
  if (noise.sigma)
    noise.sigma->add(step.time, noise_point, step.noise.values,
                     std::sqrt(definition_.delta) * noise.growth(step.time) / step.size(), out);
}

void MirrorFlow::noisy_gradient(const Step& step, TileIn p, TileIn noise_point, TileOut out) const {
  if (definition_.noise.batch > 0)
    return problem_->objective().finite_sum()->batch_gradient(p, step.noise.values, out);
  problem_->objective().gradient(p, out);
  add_step_noise(step, noise_point, out);
}

void MirrorFlow::split_gradient(const Step& step, TileIn p, TileIn noise_point, TileIn noisy, TileOut exact,
                                TileOut noise) const {
  if (definition_.noise.batch > 0) {
    problem_->objective().gradient(p, exact);
    noise = noisy - exact;
  } else {
    noise.setZero();
    add_step_noise(step, noise_point, noise);
    exact = noisy - noise;
  }
}

void MirrorFlow::write_state(TileIn state, TileOut out) const {
  const Index d = dimension();
  problem_->to_user_basis(state.columns(0, d), out.columns(0, d));
  problem_->to_user_basis(state.columns(d, d), out.columns(d, d));
  if (definition_.accelerated) {
    out.columns(2 * d, d) = out.columns(0, d);
  } else {
    geometry().to_primal(out.columns(d, d), out.columns(2 * d, d));
  }
}

void MirrorFlow::observe_point(TileIn x, TileOut out) const {
  if (!problem_->is_solved()) {
    out.col(objective_column) = problem_->value(x);
    return;
  }
  out.col(gap_column) = problem_->gap(x);
  out.col(objective_column) = out.col(gap_column) + problem_->optimal_value();
}

void MirrorFlow::observe(double t, TileIn state, TileOut out) const {
  const Index d = dimension();
  observe_point(state.columns(0, d), out);
  if (!problem_->is_solved()) return;
  const Weights now = weights(t);
  Scratch w(state.rows(), d);
  geometry().to_primal(state.columns(d, d), w);
  const Lanes scaled = scaled_energy(now, out.col(gap_column), problem_->coupling({w, state.columns(d, d)}));
  out.col(energy_column) = now.unscaled(scaled);
  out.col(scaled_energy_column) = scaled;
  if (!definition_.accelerated) out.col(last_gap_column) = problem_->gap(w);
}

double MirrorFlow::work(Index lanes) const {
  return 2 * Sde::work(lanes) + problem_->objective().gradient_work(lanes);
}

Index MirrorFlow::widest_tile() const {
  return definition_.noise.batch > 0 ? tile_width_for(dimension()) : tile_width_for(*problem_);
}

}  // namespace mirrorflow
