// An SDE written in C++: the Ornstein-Uhlenbeck process, whose variance tends to 1/8.

#include <mirrorflow/sde/ensemble.hpp>
#include <mirrorflow/sde/integrator.hpp>

#include <fmt/core.h>

using namespace mirrorflow;

struct OrnsteinUhlenbeck : Sde {
  Vector initial_state() const override { return Vector{{2.0}}; }
  NoiseStructure noise() const override { return {NoiseKind::additive, 1}; }
  void drift(double /*t*/, TileIn x, TileOut out) const override { out = -x; }
  void diffuse(double /*t*/, TileIn /*x*/, const Increment& increment, TileOut out) const override {
    out = 0.5 * increment.values;
  }
};

int main() {
  const TimeGrid grid = TimeGrid::until(0, 0.05, 10);
  const auto method = integrate(std::make_shared<OrnsteinUhlenbeck>(), stochastic_runge_kutta());
  const Results results = run(
      {.entries = {{"srk", method}}, .grid = grid, .saves = saves_at_times(grid, {10}), .paths = 100'000});
  fmt::print("variance {:.4f}\n", std::pow(results["srk"].last("x1").deviation(), 2));
}
