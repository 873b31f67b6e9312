// An objective and a geometry written in C++. The schemes, the optimum and the verdicts follow from them.

#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/discretize/verification.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/sde/flow_defaults.hpp>

#include <fmt/core.h>

using namespace mirrorflow;

/// The sum of sqrt(1 + (x - 2)^2).
struct PseudoHuber : Objective {
  Index dimension() const override { return 4; }
  Lanes value(TileIn x) const override { return (1 + (x - 2).square()).sqrt().rowwise().sum(); }
  void gradient(TileIn x, TileOut out) const override { out = (x - 2) / (1 + (x - 2).square()).sqrt(); }
};

/// The cube [-1, 1]^d, with a potential that is twice as steep as the Euclidean one.
struct SteepCube : Geometry {
  std::string name() const override { return "steep cube"; }
  Lanes potential(TileIn x) const override { return squared_norm(x); }
  void to_dual(TileIn x, TileOut y) const override { y = 2 * x; }
  void to_primal(TileIn y, TileOut w) const override { w = (y / 2).max(-1).min(1); }
};

int main() {
  const Problem problem(std::make_shared<PseudoHuber>(), std::make_shared<SteepCube>(), {.smoothness = 1});
  const ResolvedFlow setup = resolve_flow(problem, {.noise = {diagonal_sigma(Vector::Ones(4))}});
  const Verification outcome = verify({.entries = {{"averaged", discretize(setup.flow, averaged_scheme())}},
                                       .grid = setup.grid,
                                       .saves = spaced_saves(setup.grid, 100, true),
                                       .paths = 256});
  fmt::print("optimal value {:.6f}, verdict {}\n", problem.optimal_value(), to_string(outcome.status()));
}
