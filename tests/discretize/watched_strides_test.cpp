// A method with observers gives in strides what it gives when they see every step.
#include "strides.hpp"
#include <mirrorflow/discretize/observers/path_watchers.hpp>
#include <mirrorflow/discretize/observers/window_means.hpp>

namespace mirrorflow::testing {
namespace {

LyapunovClaim claim_on(const Method& method, const Expression& energy, const Expression& offset = 0) {
  LyapunovClaim claim{energy, 0, offset, {}};
  for (const Block& block : method.layout()) claim.variables.push_back(block.variable);
  return claim;
}

/// Compiled, and one step at a time. It returns what both gave.
MethodResults check_as_single_steps(const std::shared_ptr<const Method>& method, Observers observers,
                                    const TimeGrid& grid, Index paths) {
  const Plan striding = plan_of(watch(method, observers), grid, paths);
  MethodResults found = check_both_ways(striding);
  observers.push_back(std::make_shared<Idle>());
  const Plan single = plan_of(watch(method, observers), grid, paths);
  REQUIRE(single.entries[0].method->strider() == nullptr);
  check_same(found, run(single).methods[0]);
  return found;
}

}  // namespace

TEST_CASE("generated claims find the same incidents in strides" * long_run) {
  std::map<std::string, int> seen;
  for (int seed = 0; seed < generated_rules(); ++seed) {
    INFO("seed ", seed);
    Inventor inventor(seed);
    const Index d = inventor.one_of(std::array{2, 5, 19});
    const Problem problem(least_squares(dense_and_sparse(60, d, d, seed)[0], 0.01),
                          inventor.one_of(all_geometries(d)));
    const GradientNoise noise = inventor.one_of(std::vector<GradientNoise>{
        {}, {diagonal_sigma(Vector::Constant(d, 0.2))}, {.batch = 1}, {.batch = 9}});
    const auto [flow, grid, scales, weight, shrinkage] =
        resolve_flow(problem, {.noise = noise, .steps = 3000});
    const std::shared_ptr<const Method> method =
        seed % 3 == 0 ? discretize(flow, three_sequence_scheme())
                      : baseline(flow, [&](MethodRule& rule) { invent_rule(inventor, rule); });
    const Expression x = method->layout()[0].variable;
    std::vector<Expression> parts{flow->oracles().gap(x), 1 / (1 + step_input()), 1 / (1 + time_input())};
    for (const Block& block : method->layout()) parts.push_back(block.variable);
    // The room for rises closes, and the rest comes late, so that strides meet the incidents.
    const Expression late = step_input() / static_cast<double>(500 + inventor.below(2000));
    Expression energy = parts[0] + sum(inventor.formula(parts, 2));
    if (seed % 4 == 1) energy = energy + sqrt(1 + dot(x, x) - late);
    LyapunovClaim claim = claim_on(*method, energy, exp(10 - 10 * late));
    if (seed % 4 == 2) claim.domain = is_below(late, 1 + dot(x, x));
    const Resolution resolution(flow->problem());
    const SavePoints windows = saves_at_steps(grid, {grid.steps / 3, grid.steps});
    const MethodResults found =
        check_as_single_steps(method,
                              {discrete_claim(claim, resolution),
                               window_means(*method, &claim, resolution, {{"gap", "V"}, windows, 0, false}),
                               curvature_watcher(*method, resolution, grid.end)},
                              grid, inventor.one_of(path_counts));
    for (const auto& incident : found.incidents) ++seen[incident.first];
    check_as_single_steps(method, {discrete_claim(claim, resolution)}, grid, inventor.one_of(path_counts));
  }
  for (const std::string& kind : {incident::claim_fails, incident::claim_undefined, incident::left_domain})
    CHECK_MESSAGE(seen[kind] > 0, kind);
}

TEST_CASE("a compiled claim names the one step on which it fails, and counts the paths that fail later") {
  const auto flow =
      resolve_flow(random_quadratic(euclidean(), 2, 1), {.noise = {diagonal_sigma(Vector::Ones(2))}}).flow;
  const auto method = stochastic_mirror_descent(flow, 0.01);
  const TimeGrid grid = TimeGrid::of_steps(1, 1, 5000);
  const auto results_of = [&](const Expression& energy) {
    return check_as_single_steps(method, {discrete_claim(claim_on(*method, energy), {})}, grid, 12);
  };

  const MethodResults once = results_of(2 * is_below(abs(step_input() - 4321), 0.5) - step_input());
  const Incident& rise = *once.incident(incident::claim_fails);
  CHECK(std::tuple(rise.step, rise.time, rise.size, rise.paths) == std::tuple(4321, 4322.0, 1.0, 12));
  CHECK(once.last("_V_compensated").mean == -5000);

  const Expression x = method->layout()[0].variable;
  const MethodResults rare = results_of(max(norm(x - flow->oracles().optimum()), 0.2 + 50 / time_input()));
  CHECK(rare.incident(incident::claim_fails)->paths > 1);
}

TEST_CASE("means over windows leave steps on sparse rows their strides") {
  const auto [flow, grid, scales, weight, shrinkage] =
      resolve_flow(Problem(logistic(dense_and_sparse(50, 400, 5, 3)[1], 0.01), euclidean()),
                   {.noise = {.batch = 1}, .steps = 3000});
  const auto method = stochastic_mirror_descent(flow, 0.1);
  const SavePoints windows = saves_at_steps(grid, {1000, 3000});
  check_as_single_steps(
      method, {window_means(*method, nullptr, Resolution(flow->problem()), {{"gap"}, windows, 0, false})},
      grid, 3);
}

}  // namespace mirrorflow::testing
