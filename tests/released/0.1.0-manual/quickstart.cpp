#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/sde/ensemble.hpp>
#include <mirrorflow/sde/flow_defaults.hpp>
#include <mirrorflow/sde/integrator.hpp>

#include <fmt/core.h>

using namespace mirrorflow;

int main() {
  const Problem problem(quadratic(Matrix{{2.0, 0.5}, {0.5, 1.0}}, Vector{{1.0, -1.0}}), ball(1.0));
  const ResolvedFlow setup = resolve_flow(problem, {.noise = {diagonal_sigma(Vector{{0.3, 0.3}})}});
  const auto flow = setup.flow;

  const Results results = run({.entries = {{"SDE", integrate(flow, euler_maruyama()), 8},  // 2^8 substeps
                                           {"implicit", discretize(flow, implicit_scheme())},
                                           {"hybrid", discretize(flow, hybrid_scheme())},
                                           {"three-sequence", discretize(flow, three_sequence_scheme())}},
                               .grid = setup.grid,
                               .saves = saves_every(setup.grid, 100),
                               .paths = 64});
  for (const MethodResults& method : results.methods) {
    fmt::print("{:15} energy {:.4f}\n", method.name, method.last("energy").mean);
  }
}
