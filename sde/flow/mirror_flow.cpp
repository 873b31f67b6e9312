#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/formula/passes/mirror_maps.hpp>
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

MirrorFlow::MirrorFlow(std::shared_ptr<const Problem> problem, FlowDefinition definition)
    : problem_(std::move(problem)),
      definition_(std::move(definition)),
      schedule_(definition_.weight, definition_.shrinkage),
      oracles_(problem_) {
  definition_.noise.check(*problem_);
  // The weights come as numbers on a common scale, since their own formulas may overflow.
  const auto number = [](Index k) { return Expression::input({Variable::uniform, k}); };
  Rule rates;
  for (const Expression& rate : drifts(number(0), number(1), number(2), number(3)))
    rates.state(rates.add_state("", 1, rate)).next = rate;
  drift_ = Program(with_careful_mirror_maps(rates, oracles_, 1).nexts());
}

std::shared_ptr<const MirrorFlow> MirrorFlow::with_shrinkage(const Expression& shrinkage) const {
  FlowDefinition changed = definition_;
  changed.shrinkage = shrinkage;
  return std::make_shared<MirrorFlow>(problem_, changed);
}

std::shared_ptr<const MirrorFlow> MirrorFlow::rotated() const {
  return std::make_shared<MirrorFlow>(
      definition_.noise.allows_rotation() ? std::make_shared<const Problem>(problem_->rotated()) : problem_,
      definition_);
}

Vector MirrorFlow::initial_state() const {
  Vector state(2 * dimension());
  state << problem_->start(), geometry().dual_of(problem_->start());
  return state;
}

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

StateLayout MirrorFlow::layout() const {
  return {{"x", Expression::input({0, 0}, dimension())},
          {"y", Expression::input({0, dimension()}, dimension())}};
}

std::array<Expression, 2> MirrorFlow::drifts(const Expression& weight, const Expression& weight_slope,
                                             const Expression& shrinkage,
                                             const Expression& shrinkage_slope) const {
  const Expression x = layout()[0].variable;
  const Expression y = layout()[1].variable;
  const Expression mu = Expression::parameter("mu", definition_.mu);
  const Expression stiffness = shrinkage + mu * weight;
  const Expression w = oracles_.mirror(y);
  const Expression p = definition_.accelerated ? x : w;
  const Expression anchor = definition_.anchored ? shrinkage_slope / stiffness * y : 0;
  return {weight_slope / weight * (w - x),
          -weight_slope / stiffness * (oracles_.grad(p) + mu * (y - oracles_.dual(p))) - anchor};
}

std::vector<Expression> MirrorFlow::drift_formulas() const {
  const Expression& weight = definition_.weight;
  const Expression& shrinkage = definition_.shrinkage;
  const auto [primal, dual] =
      drifts(weight, derivative(weight, time_input()), shrinkage, derivative(shrinkage, time_input()));
  return {primal, dual};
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

Outputs MirrorFlow::point_outputs() const {
  Outputs names{.state = numbered("x", dimension()), .quantities = {name_of(Role::objective)}};
  if (problem_->is_solved()) names.quantities.push_back(name_of(Role::gap));
  names.vital = std::ssize(names.quantities);
  return names;
}

Outputs MirrorFlow::outputs() const {
  Outputs names = point_outputs();
  for (const char* stem : {"y", "p"})
    std::ranges::move(numbered(stem, dimension()), std::back_inserter(names.state));
  if (!problem_->is_solved()) return names;
  names.quantities.insert(names.quantities.end(), {name_of(Role::energy), name_of(Role::scaled_energy)});
  if (!definition_.accelerated) names.quantities.push_back(name_of(Role::last_gap));
  return names;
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
