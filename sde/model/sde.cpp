#include <mirrorflow/lib/problem.hpp>
#include <mirrorflow/lib/tile/finite_difference.hpp>
#include <mirrorflow/sde/sde.hpp>

#include <algorithm>
#include <bit>

namespace mirrorflow {

void Sde::drift_slope(double t, TileIn x, TileIn direction, TileOut out) const {
  directional_difference([&](TileIn at, TileOut value) { drift(t, at, value); }, x, direction, out);
}

void Sde::diffusion_slope(double t, TileIn x, TileIn direction, const Increment& increment,
                          TileOut out) const {
  directional_difference([&](TileIn at, TileOut value) { diffuse(t, at, increment, value); }, x, direction,
                         out);
}

Outputs Sde::outputs() const { return {.state = {}, .quantities = numbered("x", initial_state().size())}; }

StateLayout Sde::layout() const {
  const Index size = initial_state().size();
  std::vector<std::string> names = outputs().quantities;
  if (std::ssize(names) != size) names = numbered("x", size);
  StateLayout blocks;
  for (Index j = 0; j < size; ++j) blocks.push_back({names[j], Expression::input({0, j})});
  return blocks;
}

double Sde::negligible_size() const {
  const Problem* problem = problem_if_any();
  if (problem == nullptr || !problem->is_solved()) return 0;
  return 1e-14 * std::abs(problem->gap(as_tile(problem->start()))[0]) + problem->gap_resolution(1e-13);
}

double Sde::work(Index lanes) const {
  return 60 + 0.5 * static_cast<double>(lanes * (initial_state().size() + noise().drivers));
}

Index Sde::tile_width_for(Index components) {
  constexpr Index elements = 1536;
  return std::clamp<Index>(
      static_cast<Index>(std::bit_floor(static_cast<std::size_t>(elements / components))), 8, max_tile_width);
}

Index Sde::tile_width_for(const Problem& problem) {
  // A matrix product needs 32 lanes to keep the multipliers busy.
  return std::max<Index>(tile_width_for(problem.dimension()), problem.objective().is_dense() ? 32 : 8);
}

void Sde::ito_correction(double t, TileIn x, TileOut out) const {
  out.setZero();
  const NoiseStructure structure = noise();
  if (structure.kind <= NoiseKind::additive) return;
  Scratch unit(x.rows(), structure.drivers);
  Scratch column(x);
  Scratch slope(x);
  // Diagonal columns do not act on one another, so one pass serves for all of them.
  const bool at_once = structure.kind == NoiseKind::diagonal;
  for (Index k = 0; k < (at_once ? 1 : structure.drivers); ++k) {
    unit.setConstant(at_once ? 1 : 0);
    unit.col(k).setOnes();
    diffuse(t, x, {1, unit}, column);
    diffusion_slope(t, x, column, {1, unit}, slope);
    out += slope / 2;
  }
}

}  // namespace mirrorflow
