#include <mirrorflow/discretize/search/placement.hpp>
#include <mirrorflow/discretize/verify/linear_system.hpp>
#include <mirrorflow/lib/random/random.hpp>

namespace mirrorflow {
namespace {

/// Sampled points could miss a narrow bump or a distant kink, and these operations have none.
bool is_rational(std::span<const Expression> formulas) {
  constexpr std::array plain{Op::variable, Op::call,   Op::sum,    Op::spread, Op::add,   Op::subtract,
                             Op::multiply, Op::divide, Op::negate, Op::power,  Op::chain, Op::sqrt};
  return !has_part(formulas,
                   [&](const Node& part) { return !part.uniform && !std::ranges::contains(plain, part.op); });
}

Vector with_one(const Vector& point) { return (Vector(point.size() + 1) << point, 1).finished(); }

bool may_be_linear(const Method& method, const LyapunovClaim* claim, double t0) {
  const Sde& sde = method.sde();
  const Problem* problem = sde.problem_if_any();
  if (sde.noise().kind == NoiseKind::sampled || !can_be_placed(method, t0)) return false;
  if (problem != nullptr && !(problem->objective().is_quadratic() && problem->geometry().is_whole_space()))
    return false;
  if (!method.outputs().has(Role::gap) &&
      (!is_rational({&claim->energy, 1}) ||
       reads(claim->energy, [](Variable v) { return v.tile == Variable::uniform; })))
    return false;
  if (!is_rational(sde.noise_formulas())) return false;
  if (method.integrator() != nullptr)
    return !sde.drift_formulas().empty() && is_rational(sde.drift_formulas());
  // Without noise a discrete run is exact itself.
  const Rule* rule = method.rule();
  return rule != nullptr && sde.noise().kind != NoiseKind::none && is_rational(rule->nexts()) &&
         std::ranges::none_of(rule->states, [](const Rule::State& state) { return state.variable->uniform; });
}

}  // namespace

std::optional<LinearSystem> LinearSystem::of(const Method& method, const LyapunovClaim* claim,
                                             const TimeGrid& grid) {
  Index size = 0;
  for (const Block& block : method.layout()) size += block.variable->columns();
  if (size > (method.integrator() != nullptr ? 16 : 64) || !may_be_linear(method, claim, grid.start))
    return std::nullopt;
  LinearSystem system(method, claim, grid);
  if (system.fits()) return system;
  system.is_additive_ = false;
  return system.drivers_ > 0 && system.fits() ? std::optional(system) : std::nullopt;
}

LinearSystem::LinearSystem(const Method& method, const LyapunovClaim* claim, const TimeGrid& grid)
    : method_(method),
      claim_(claim),
      grid_(grid),
      layout_(method.layout()),
      drivers_(method.sde().noise().drivers) {
  Index size = 0;
  for (const Block& block : layout_) size += block.variable->columns();
  centre_ = Vector::Zero(size);
  if (const Problem* problem = method.sde().problem_if_any())
    centre_.head(problem->dimension()) = problem->optimum();
  start_ = offsets_of(placed(method, grid.start, 1, {})).row(0);
  if (const double length = start_.norm() + centre_.norm(); length > 0)
    scale_ = std::exp2(std::round(std::log2(length)));
  read_quantity();
}

MethodState LinearSystem::state_at(TileIn offsets) const {
  const Tile states = offsets.rowwise() + centre_.array().transpose();
  Blocks blocks;
  Index first = 0;
  for (const Block& block : layout_) {
    blocks.emplace_back(states.middleCols(first, block.variable->columns()));
    first += block.variable->columns();
  }
  return placed(method_, grid_.start, offsets.rows(), blocks);
}

Tile LinearSystem::offsets_of(const MethodState& state) const {
  Tile states(state.live, size());
  Index first = 0;
  for (const Block& block : layout_) {
    states.middleCols(first, block.variable->columns()) = state[block.variable];
    first += block.variable->columns();
  }
  return states.rowwise() - centre_.array().transpose();
}

Tile LinearSystem::images(double step, const Tile& offsets, const Tile& noise) const {
  const double t = grid_.start + step * grid_.step_size;
  Tile found(offsets.rows(), size());
  for (Index first = 0; first < offsets.rows(); first += max_tile_width) {
    const Index width = std::min(max_tile_width, offsets.rows() - first);
    MethodState state = state_at(Tile(offsets.middleRows(first, width)));
    const Tile increments = noise.middleRows(first, width);
    if (method_.integrator() == nullptr) {
      method_.advance(
          {t, t + grid_.step_size, std::llround(step) + 1, {grid_.step_size, increments, increments}}, state);
      found.middleRows(first, width) = offsets_of(state);
      continue;
    }
    Tile drift(width, size());
    Tile kick(width, size());
    method_.sde().drift(t, state.tiles[0], drift);
    method_.sde().diffuse(t, state.tiles[0], {1, increments}, kick);
    found.middleRows(first, width) = drift + kick;
  }
  return found;
}

Lanes LinearSystem::values(const Tile& offsets) const {
  const MethodState state = state_at(offsets);
  const Outputs outputs = method_.outputs();
  if (!outputs.has(Role::gap)) return evaluated(Program({claim_->energy}), grid_.start, 0, state);
  Tile all(offsets.rows(), outputs.quantities.size());
  method_.observe(grid_.start, state, all);
  return all.col(outputs.column(Role::gap));
}

void LinearSystem::read_quantity() {
  const Tile axes = scale_ * Matrix::Identity(size(), size());
  level_ = values(Tile::Zero(1, size()))[0];
  const Lanes ahead = values(axes);
  gradient_ = (ahead - values(-axes)) / (2 * scale_);
  hessian_.resize(size(), size());
  for (Index j = 0; j < size(); ++j)
    hessian_.col(j) = (values(axes.rowwise() + axes.row(j)) - ahead - ahead[j] + level_) / (scale_ * scale_);
}

std::vector<Matrix> LinearSystem::coefficients(double step) const {
  // A power of two so large that a small sigma is not lost beside the state.
  constexpr double kick = 0x1p20;
  const Index corners = size() + 1;
  const Index each = is_additive_ ? 1 : corners;
  Tile offsets = Tile::Zero(corners + drivers_ * each, size());
  Tile noise = Tile::Zero(offsets.rows(), drivers_);
  for (Index first = 0; first + corners <= (is_additive_ ? corners : offsets.rows()); first += corners)
    offsets.middleRows(first, size()).matrix().diagonal().setConstant(scale_);
  for (Index j = 0; j < drivers_; ++j) noise.col(j).segment(corners + j * each, each) = kick;
  const Matrix found = images(step, offsets, noise).transpose();
  std::vector<Matrix> maps{found.leftCols(corners)};
  for (Index j = 0; j < drivers_; ++j)
    maps.emplace_back((found.middleCols(corners + j * each, each) - found.middleCols(corners - each, each)) /
                      kick);
  for (Matrix& map : maps)
    map.leftCols(map.cols() - 1) =
        (map.leftCols(map.cols() - 1).colwise() - map.col(map.cols() - 1)) / scale_;
  return maps;
}

bool LinearSystem::fits() const {
  constexpr Index lanes = 32;
  RandomStreams streams(0, 0, lanes, Purpose::probing);
  Tile offsets(lanes, size());
  Tile noise(lanes, drivers_);
  const auto is_near = [](double error, double terms) { return error <= 1e-10 * terms; };
  for (const Index step : {Index{0}, Index{1}, Index{2}, grid_.steps / 3, grid_.steps - 1}) {
    streams.normals(offsets, scale_);
    if (drivers_ > 0) streams.normals(noise);
    for (Index lane = 0; lane < lanes; ++lane) offsets.row(lane) *= std::pow(4.0, lane - 16);
    const std::vector<Matrix> maps = coefficients(static_cast<double>(step));
    const Tile found = images(static_cast<double>(step), offsets, noise);
    const Lanes quantities = values(offsets);
    for (Index lane = 0; lane < lanes; ++lane) {
      const Vector point = offsets.row(lane);
      const Vector affine = with_one(point);
      const double length = point.norm() + scale_;
      Vector expected = maps[0].lazyProduct(affine);
      double terms = maps[0].leftCols(size()).norm() * length + expected.norm();
      for (Index j = 0; j < drivers_; ++j) {
        const Vector push = noise(lane, j) * maps[j + 1].lazyProduct(affine.tail(maps[j + 1].cols()));
        expected += push;
        terms += push.norm();
      }
      if (!is_near((found.row(lane).transpose().matrix() - expected).norm(), terms) ||
          !is_near(std::abs(quantities[lane] - quantity(point, Matrix::Zero(size(), size()))[0]),
                   hessian_.norm() * length * length + std::abs(level_)))
        return false;
    }
  }
  return true;
}

double LinearSystem::work() const {
  const auto maps = static_cast<double>(is_additive_ ? 1 : 1 + drivers_);
  const auto n = static_cast<double>(size());
  return 4000 + 8 * method_.sde().work((size() + 1) * (is_additive_ ? 1 : 1 + drivers_) + drivers_) +
         maps * 2 * n * n * (n + 10);
}

void LinearSystem::advance(double step, Vector& mean, Matrix& covariance) const {
  const bool is_discrete = method_.integrator() == nullptr;
  const std::vector<Matrix> maps = coefficients(step);
  const Vector affine = with_one(mean);
  const auto carried = [&](const Matrix& map) -> Matrix {
    const Matrix half = map.leftCols(size()).lazyProduct(covariance);
    if (&map == maps.data() && !is_discrete) return half + half.transpose();
    return half.lazyProduct(map.leftCols(size()).transpose());
  };
  Matrix inflow = Matrix::Zero(size(), size());
  for (const Matrix& map : std::span(maps).subspan(1)) {
    const Vector push = map.lazyProduct(affine.tail(map.cols()));
    inflow += push.lazyProduct(push.transpose());
    if (!is_additive_) inflow += carried(map);
  }
  covariance = carried(maps[0]) + (is_discrete ? grid_.step_size : 1) * inflow;
  mean = maps[0].lazyProduct(affine);
}

std::array<double, 2> LinearSystem::quantity(const Vector& mean, const Matrix& covariance) const {
  return {level_ + mean.dot(gradient_ + hessian_.lazyProduct(mean) / 2),
          hessian_.cwiseProduct(covariance).sum() / 2};
}

}  // namespace mirrorflow
