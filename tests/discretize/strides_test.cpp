// Generated rules give the same bytes compiled and interpreted, and the same values inlined or not.
#include "strides.hpp"

#include <mirrorflow/sde/integrator.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

namespace mirrorflow::testing {
namespace {

std::shared_ptr<const FormulaSde> invented_sde(Inventor& inventor) {
  SdeFormulas sde;
  const Index count = 1 + inventor.below(4);
  std::vector<Expression> parts{time_input()};
  for (Index i = 0; i < count; ++i) parts.push_back(sde.add_state(fmt::format("u{}", i)));
  sde.initial = Vector::NullaryExpr(count, [&] { return inventor.number(); });
  const Index noise = inventor.below(4);
  std::vector<std::vector<Expression>> rows(count);
  std::vector<Expression> diagonal;
  for (Index i = 0; i < count; ++i) {
    std::vector<Expression> own{sde.variables[i]};
    diagonal.push_back(noise == 0   ? 0
                       : noise == 1 ? 0.3
                                    : 0.3 * Expression::apply(Op::cos, inventor.formula(own, 1, true)));
    for (int k = 0; k < 2; ++k)
      rows[i].push_back(0.3 * Expression::apply(Op::sin, inventor.formula(parts, 1, true)));
  }
  for (Index i = 0; i < count; ++i)
    sde.drift.push_back(Expression::apply(Op::tanh, inventor.formula(parts, 3)) - sde.variables[i]);
  noise == 3 ? sde.set_matrix_diffusion(rows) : sde.set_diagonal_diffusion(diagonal);
  sde.stratonovich = inventor.below(3) == 0;
  return std::make_shared<FormulaSde>(sde);
}

/// The same equation as code, which an integrator can only call.
struct Opaque final : Sde {
  explicit Opaque(const Sde& formulas) : sde(formulas) {}
  Vector initial_state() const override { return sde.initial_state(); }
  NoiseStructure noise() const override { return sde.noise(); }
  void drift(double t, TileIn x, TileOut out) const override { sde.drift(t, x, out); }
  void diffuse(double t, TileIn x, const Increment& dw, TileOut out) const override {
    sde.diffuse(t, x, dw, out);
  }
  void diffusion_slope(double t, TileIn x, TileIn along, const Increment& dw, TileOut out) const override {
    sde.diffusion_slope(t, x, along, dw, out);
  }
  std::vector<Expression> drift_formulas() const override { return sde.drift_formulas(); }
  const Sde& sde;
};

}  // namespace

TEST_CASE("generated equations give the same bytes compiled, and the same values as code" * long_run) {
  for (int seed = 0; seed < generated_rules(); ++seed) {
    Inventor inventor(seed);
    const auto sde = invented_sde(inventor);
    std::vector integrators{euler_maruyama(), heun(), milstein(), stochastic_runge_kutta(), tamed_euler()};
    std::erase_if(integrators, [&](const auto& rule) { return rule->strong_order(sde->noise().kind) == 0; });
    const auto integrator = inventor.one_of(integrators);
    INFO("seed ", seed);
    Plan plan = plan_of(integrate(sde, integrator), TimeGrid::until(0.1, 0.003, 2),
                        inventor.one_of(path_counts), static_cast<int>(inventor.below(3)));
    const MethodResults inlined = check_both_ways(plan);
    plan.entries[0].method = integrate(std::make_shared<Opaque>(*sde), integrator);
    const Results called = run_with(seed % 4 == 0 ? "always" : "never", plan);
    // Only the early saves: a path that slides along a jump of its drift makes much of the last digit.
    CHECK(mismatch(inlined.kept.back().leftCols(1), called.methods[0].kept.back().leftCols(1)) < 1e-13);
  }
}

TEST_CASE("generated methods give the same bytes compiled" * long_run) {
  for (int seed = 0; seed < 2 * generated_rules(); ++seed) {
    Inventor inventor(seed);
    const Index d = inventor.one_of(std::array{2, 5, 16, 19, 45});
    const Dataset data = dense_and_sparse(60, d, inventor.below(3) == 0 ? (d + 3) / 4 : d, seed)[1];
    const Problem problem(inventor.below(2) == 0 ? least_squares(data, 0.01) : logistic(data, 0.01),
                          inventor.one_of(all_geometries(d)));
    const GradientNoise noise =
        inventor.one_of(std::vector<GradientNoise>{{},
                                                   {diagonal_sigma(Vector::Constant(d, 0.2)), 0.1},
                                                   {.batch = 1},
                                                   {.batch = 1},
                                                   {.batch = 3},
                                                   {.batch = 9}});
    const auto [flow, grid, scales, weight, shrinkage] =
        resolve_flow(problem, {.noise = noise, .steps = 700});
    std::shared_ptr<const Method> method =
        baseline(flow, [&](MethodRule& rule) { invent_rule(inventor, rule); });
    if (seed % 2 == 1) {
      method = inventor.one_of(std::vector{
          discretize(flow, hybrid_scheme()), discretize(flow, averaged_scheme()),
          discretize(flow, three_sequence_scheme()), ac_sa(flow, 30), stochastic_mirror_descent(flow, 0.01)});
    }
    INFO("seed ", seed);
    CHECK(check_both_ways(plan_of(method, grid, inventor.one_of(path_counts))).failed_paths() == 0);
  }
}

TEST_CASE("a stride reports each failure at its step, even one that heals") {
  SdeFormulas sde;
  const Expression u = sde.add_state("u");
  sde.initial = Vector::Ones(1);
  sde.drift = {u * u * u - 2 * u};
  sde.set_diagonal_diffusion({0.7});
  const TimeGrid grid = TimeGrid::of_steps(0, 0.01, 900);
  const Index escaped =
      check_both_ways(plan_of(integrate(std::make_shared<FormulaSde>(sde), euler_maruyama()), grid, 40))
          .failed_paths();
  CHECK((escaped > 5 && escaped < 40));

  const auto flow = resolve_flow(random_quadratic(euclidean(), 3, 1), {}).flow;
  const auto healing =
      baseline(flow, [](MethodRule& rule) { rule.x = min(rule.x, 1) / 2 + 1 / abs(rule.k - 777); });
  const MethodResults results = check_both_ways(plan_of(healing, TimeGrid::of_steps(1, 1, 900), 1));
  REQUIRE(results.failed_paths() == 1);
  CHECK(results.incident(incident::failed)->step == 777);

  const auto dipping = stochastic_mirror_descent(flow, 1e-5 * abs(step_input() - 777));
  check_mentions(refusal_of([&] { run_with("always", plan_of(dipping, TimeGrid::of_steps(1, 1, 900), 1)); }),
                 {"is 0 at k = 777"});
}

}  // namespace mirrorflow::testing
