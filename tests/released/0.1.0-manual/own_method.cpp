// A flow, a scheme and an energy of one's own.

#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/discretize/verification.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>
#include <mirrorflow/sde/flow_defaults.hpp>

#include <fmt/core.h>

using namespace mirrorflow;

/// Moves x halfway between what hybrid and averaged would.
struct Midway : Scheme {
  void advance(SchemeStep& step) const override {
    step.ask_at_mix();
    step.dual_step();
    step.mix_point();
    step.x = (step.x + step.p) / 2;
  }

  // By convexity, the mean of the two schemes' allowances will do.
  Allowance allowance(const SchemeStep& step, TileIn noise) const override {
    return {(dual_step_allowance(step, step.gradient).amount + accelerated_allowance(step, noise).amount) /
            2};
  }
};

int main() {
  const auto problem = std::make_shared<const Problem>(
      quadratic(Matrix{{2.0, 0.5}, {0.5, 1.0}}, Vector{{1.0, -1.0}}), euclidean());
  // A flow with a cubic weight, whose gap should fall like t^-2 with this shrinkage.
  const auto flow = std::make_shared<MirrorFlow>(
      problem, FlowDefinition{.weight = parse_time_formula("t^3"), .shrinkage = parse_time_formula("t")});

  Scope scope;
  add_problem_names(scope, problem, 0);
  scope.define("t", time_input());
  scope.define("x", Expression::input({0, 0}, 2));
  scope.define("y", Expression::input({0, 2}, 2));
  const LyapunovClaim energy{.energy = parse_formula("t^2*gap(x) + coupling(y)", scope),
                             .rate = 0,
                             .offset = 0,
                             .variables = {scope.values["x"], scope.values["y"]}};

  const TimeGrid grid = TimeGrid::until(1, 0.05, 50);
  const Verification outcome = verify({.entries = {{"flow", integrate(flow, error_controlled())},
                                                   {"midway", discretize(flow, std::make_shared<Midway>())}},
                                       .grid = grid,
                                       .saves = spaced_saves(grid, 100, true)},
                                      {.energies = {{"flow", energy}}, .exponent = -2});
  for (const auto& [name, verdict] : outcome.verdicts)
    fmt::print("{}: {}\n", name, to_string(verdict.status()));
}
