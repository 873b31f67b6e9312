#include "../support.hpp"
#include <mirrorflow/lib/formula/parser.hpp>
#include <mirrorflow/sde/flow_defaults.hpp>

namespace mirrorflow::testing {

namespace {

/// It falls forever along its second axis, and has L = 4.
Problem trough() { return {quadratic(Matrix{{4.0, 0.0}, {0.0, 0.0}}, Vector{{0.0, 1.0}}), euclidean()}; }

Problem incline() { return {quadratic(Matrix::Zero(2, 2), Vector{{0.0, 1.0}}), euclidean()}; }

GradientNoise unit_noise(Index size) { return {.sigma = diagonal_sigma(Vector::Ones(size))}; }

std::string flow_refusal(const Problem& problem, const FlowOptions& options) {
  return refusal_of([&] { resolve_flow(problem, options); });
}

struct TwoWells final : Objective {
  Index dimension() const override { return 1; }
  Lanes value(TileIn x) const override { return (x.col(0).square() - 1).square(); }
  void gradient(TileIn x, TileOut out) const override { out = 4 * x * (x.square() - 1); }
};

}  // namespace

TEST_CASE("without noise no default needs the optimum") {
  for (const std::string name : {"accelerated", "krichene-bartlett", "mirror", "mertikopoulos-staudigl"}) {
    const ResolvedFlow resolved = resolve_flow(trough(), {.name = name});
    CHECK(resolved.grid.step_size == 0.25);
    CHECK(resolved.default_shrinkage.constant == 1);
    CHECK(resolved.scales.noise_over_distance() == 0);
    check_mentions(refusal_of([&] { return 1 / resolved.scales.distance; }), {"no minimum"});
  }
}

TEST_CASE("under noise only a default s that grows needs the optimum") {
  check_mentions(flow_refusal(trough(), {.noise = unit_noise(2)}), {"flow.s", "no minimum"});
  CHECK(flow_refusal(trough(), {.name = "mirror", .noise = unit_noise(2)}) == "");
  const ResolvedFlow resolved =
      resolve_flow(trough(), {.noise = unit_noise(2), .shrinkage = parse_time_formula("1 + t")});
  CHECK(resolved.scales.total_variance == 2);
  CHECK(resolved.flow->weights(2).shrinkage == 3);
}

TEST_CASE("each default that needs L names the key that replaces it") {
  check_mentions(flow_refusal(incline(), {}), {"no curvature", "problem.L", "run.dt"});
  check_mentions(flow_refusal(incline(), {.dt = 0.1}), {"problem.L", "flow.s"});
  check_mentions(flow_refusal(incline(), {.name = "accelerated-strong", .mu = 1, .dt = 0.1}),
                 {"problem.L", "run.t0"});
  CHECK(flow_refusal(incline(), {.name = "accelerated-strong", .mu = 1, .t0 = 1, .dt = 0.1}) == "");

  const ResolvedFlow resolved =
      resolve_flow(incline(), {.shrinkage = parse_time_formula("1"), .t1 = 2, .steps = 9});
  CHECK(resolved.grid.step_size == 0.2);
  CHECK_FALSE(long_step_warning(*resolved.flow, resolved.grid));
  check_mentions(refusal_of([&] { return 2 * resolved.scales.batch_smoothness; }), {"problem.L"});
}

TEST_CASE("a local minimum sets the defaults as the optimum would") {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const Vector start{{0.3 + 0.1 * std::tanh(normal_tile(1, 1, seed)(0, 0))}};
    const Problem unsolved(std::make_shared<TwoWells>(), euclidean(), {.start = start});
    const Problem told(std::make_shared<TwoWells>(), euclidean(),
                       {.start = start, .optimum = unsolved.about_local_minimum().value().optimum()});
    const ResolvedFlow found = resolve_flow(unsolved, {.noise = unit_noise(1)});
    const ResolvedFlow expected = resolve_flow(told, {.noise = unit_noise(1)});
    CHECK(found.default_shrinkage.text() == expected.default_shrinkage.text());
    CHECK(found.grid.step_size == expected.grid.step_size);
    CHECK_FALSE(found.flow->problem().is_solved());
  }
}

}  // namespace mirrorflow::testing
