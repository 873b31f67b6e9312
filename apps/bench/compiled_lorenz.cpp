// The lorenz workload written in C++ against the library: what the formula engine is measured against.

#include <mirrorflow/sde/ensemble.hpp>
#include <mirrorflow/sde/integrator.hpp>

#include <fmt/format.h>

using namespace mirrorflow;

struct Lorenz : Sde {
  Vector initial_state() const override { return Vector{{1.0, 0.0, 0.0}}; }
  NoiseStructure noise() const override { return {NoiseKind::additive, 3}; }

  void drift(double /*t*/, TileIn u, TileOut out) const override {
    out.col(0) = 10 * (u.col(1) - u.col(0));
    out.col(1) = u.col(0) * (28 - u.col(2)) - u.col(1);
    out.col(2) = u.col(0) * u.col(1) - (8.0 / 3) * u.col(2);
  }

  void diffuse(double /*t*/, TileIn /*u*/, const Increment& increment, TileOut out) const override {
    out = 3 * increment.values;
  }
};

int main() {
  const TimeGrid grid = TimeGrid::until(0, 1e-3, 1);
  const Results results =
      run({.entries = {{"euler", integrate(std::make_shared<Lorenz>(), euler_maruyama())}},
           .grid = grid,
           .saves = saves_at_times(grid, {1}),
           .paths = 32768});
  fmt::print("{}\n", results["euler"].last("x3").mean);
}
