// Generated rules give the same bytes compiled and interpreted, and the same values inlined or not.
#include "flows.hpp"
#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/discretize/rules/formula_scheme.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>
#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/sde/integrator.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>
#include <mirrorflow/sde/observer.hpp>
#include <mirrorflow/sde/stride.hpp>

#include <random>

namespace mirrorflow::testing {
namespace {

int generated_rules() {
  const char* given = std::getenv("MIRRORFLOW_RULES");
  return given != nullptr ? std::atoi(given) : 24;
}

class Compiling {
 public:
  explicit Compiling(const char* mode) { setenv("MIRRORFLOW_COMPILE", mode, 1); }
  Compiling(const Compiling&) = delete;
  ~Compiling() { unsetenv("MIRRORFLOW_COMPILE"); }
};

Results run_with(const char* mode, const Plan& plan) {
  const Compiling scope(mode);
  return run(plan);
}

bool same_bytes(const Matrix& a, const Matrix& b) {
  const auto same = [](double u, double v) {
    return std::isnan(u) ? std::isnan(v) : std::bit_cast<std::uint64_t>(u) == std::bit_cast<std::uint64_t>(v);
  };
  return std::ranges::equal(a.reshaped(), b.reshaped(), same);
}

void check_same(const MethodResults& found, const MethodResults& expected) {
  CHECK(std::ranges::equal(found.kept, expected.kept, same_bytes));
  CHECK(found.gradient_calls == expected.gradient_calls);
  REQUIRE(found.failed_paths() == expected.failed_paths());
  if (expected.failed_paths() == 0) return;
  CHECK(found.incident(incident::failed)->step == expected.incident(incident::failed)->step);
  CHECK(found.incident(incident::failed)->first_path == expected.incident(incident::failed)->first_path);
}

Plan plan_of(std::shared_ptr<const Method> method, const TimeGrid& grid, Index paths, int level = 0) {
  Plan plan = short_plan({{"it", std::move(method), level}}, grid, paths);
  plan.saves = saves_at_steps(grid, {3, grid.steps / 3, grid.steps});
  return plan;
}

MethodResults check_both_ways(const Plan& plan) {
  MethodResults interpreted = run_with("never", plan).methods[0];
  check_same(run_with("always", plan).methods[0], interpreted);
  const Method& method = *plan.entries[0].method;
  MethodState state;
  state.live = 1;
  method.start(plan.grid.start, plan.tile_width(), state);
  CHECK(method.strider()->begin(state) != nullptr);
  return interpreted;
}

/// Formulas of every operation, from given parts. Most stay bounded.
class Inventor {
 public:
  explicit Inventor(std::uint64_t seed) : random_(seed) {}

  Index below(Index count) { return static_cast<Index>(random_() % count); }
  template <class List>
  auto one_of(const List& list) {
    return list[below(std::ssize(list))];
  }
  double number() { return static_cast<double>(below(400) - 200) / 128; }

  Expression formula(std::vector<Expression>& parts, int depth, bool smooth = false) {
    if (depth == 0) return below(6) == 0 ? number() : one_of(parts);
    const Expression a = formula(parts, depth - 1, smooth);
    const Expression b = formula(parts, static_cast<int>(below(depth)), smooth);
    const auto apply = [&](std::vector<Op> ops, const Expression& at) {
      return Expression::apply(one_of(ops), at);
    };
    const std::vector<std::function<Expression()>> makers{
        [&] { return a + b; },
        [&] { return a - number() * b; },
        [&] { return number() * (a * b - one_of(parts)) + one_of(parts); },
        [&] { return a * b; },
        [&] { return -a / (1 + b * b); },
        [&] { return apply({Op::sin, Op::cos, Op::tanh, Op::atan, Op::asinh}, a); },
        [&] { return apply({Op::sqrt, Op::log}, 1 + a * a) + exp(-b * b); },
        [&] { return a / sqrt(1 + dot(a, a)) + 0.01 * sum(b); },
        [&] { return pow(1.5 + a * a, 0.1 * apply({Op::sin}, b)); },
        [&] { return below(2) == 0 ? min(a, abs(b)) : max(b, a); },
        [&] { return choice(is_below(sum(a), number()), b, apply({Op::sin}, a)); },
        [&] { return choice(is_below(a, b), a, 0.5 * b); }};
    return parts.emplace_back(makers[below(smooth ? 9 : std::ssize(makers))]());
  }

 private:
  std::mt19937_64 random_;
};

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

/// Each row has `filled` entries.
std::array<Dataset, 2> dense_and_sparse(Index rows, Index d, Index filled, std::uint64_t seed) {
  const Tile values = normal_tile(filled + 1, rows, seed) / std::sqrt(static_cast<double>(filled));
  SparseRows sparse;
  sparse.cols = d;
  std::mt19937_64 random(seed);
  for (Index i = 0; i < rows; ++i) {
    for (Index k = 0; k < filled; ++k) {
      sparse.columns.push_back(static_cast<std::int32_t>(k * (d / filled) + random() % (d / filled)));
      sparse.values.push_back(values(k, i));
    }
    sparse.starts.push_back((i + 1) * filled);
  }
  const auto features = sparse_data(sparse);
  const Vector labels = values.row(filled).sign();
  return {Dataset{dense_data(features->rows_as_columns(0, rows)), labels}, Dataset{features, labels}};
}

void invent_rule(Inventor& inventor, MethodRule& rule) {
  Expression& z = rule.state("z", rule.x0());
  Expression& old = rule.state("old", rule.x0());
  Expression& r = rule.state("r", 0.5);
  Expression& shared = rule.shared_state("shared", 1);
  std::vector<Expression> parts{rule.x, z, old, r, shared, 1 / rule.k, rule.theta, rule.x0()};
  parts.push_back(rule.noisy_gradient(rule.mix(z)));
  const auto bounded = [&] {
    const Expression value = inventor.formula(parts, 2);
    return value / (1 + abs(value));
  };
  const Expression gradient = parts.back();
  old = inventor.below(2) == 0 ? rule.x : z;
  z = inventor.below(2) == 0 ? rule.mirror(z - 0.01 * gradient + 0.1 * bounded()) : rule.x;
  r = choice(is_below(r, 0.3), 0.01 * sum(rule.noisy_gradient(rule.x)), 0.9 * r) + 0.01 * sum(bounded());
  shared = 0.5 * shared + Expression::apply(Op::sin, rule.t);
  rule.x =
      rule.mirror(rule.dual(rule.x) - rule.positive(0.1 / sqrt(rule.k), "step") * (gradient + bounded()));
}

constexpr std::array path_counts{1, 2, 3, 7, 12, 50};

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

namespace {

struct Idle final : Observer {
  void after_step(const Step& /*step*/, MethodState& /*state*/, Tiles& /*own*/) const override {}
};

using MethodMaker = std::function<std::shared_ptr<const Method>(const std::shared_ptr<const MirrorFlow>&)>;

MethodMaker typed(const SchemeFormulas& formulas) {
  return [formulas](const auto& flow) { return discretize(flow, formula_scheme(flow, formulas, {})); };
}

const std::map<std::string, MethodMaker> linear_methods{
    {"sgd", [](const auto& flow) { return stochastic_mirror_descent(flow, 0.5 / sqrt(step_input())); }},
    {"hybrid", [](const auto& flow) { return discretize(flow, hybrid_scheme()); }},
    {"averaged", [](const auto& flow) { return discretize(flow, averaged_scheme()); }},
    {"three-sequence", [](const auto& flow) { return discretize(flow, three_sequence_scheme()); }},
    {"ac-sa", [](const auto& flow) { return ac_sa(flow, 3000); }},
    {"sage", [](const auto& flow) { return sage(flow, 30, 0.01); }},
    {"heavy ball", typed({{"v = 0.9*v - 0.01*G(x)", "x = x + v"}, {{"v", "0*x0"}}})},
    {"dual averaging", typed({{"z = z + G(x)", "x = x0 - 0.1*z/sqrt(k)"}, {{"z", "0*x0"}}})},
    {"fista", typed({{"old = x", "x = z - 0.001*G(z)", "next = (1 + sqrt(1 + 4*c^2))/2",
                      "z = x + (c - 1)/next*(x - old)", "c = if(c > 50, 1, next)"},
                     {{"z", "x0"}, {"c", "1"}}})},
    {"four vectors", typed({{"v = 0.9*v + G(z)", "u = 0.5*u + v", "z = z - 0.002*u", "x = x + (z - x)/k"},
                            {{"z", "x0"}, {"u", "0*x0"}, {"v", "0*x0"}}})},
    {"tail average",
     typed({{"z = z - 0.1*G(z)", "x = if(k > 100, x + (z - x)/(k - 100), z)"}, {{"z", "x0"}}})}};

bool is_factored(const Method& method) {
  MethodState state;
  method.start(1, 1, state);
  return state.factored.basis.size() > 0;
}

}  // namespace

TEST_CASE("on sparse rows a linear rule takes the steps that it takes on dense ones") {
  const std::array data = dense_and_sparse(50, 400, 5, 3);
  for (int variant = 0; const auto& [name, make] : linear_methods) {
    for (const double ridge : {1e-3, 0.05}) {
      INFO(name, " with ridge ", ridge);
      const Index batch = ++variant % 3 == 0 ? 4 : 1;
      std::vector<Plan> plans;
      for (const Dataset& rows : data) {
        ProblemOptions options;
        options.start = Vector::LinSpaced(400, -0.1, 0.2);
        const Problem problem(variant % 4 < 2 ? logistic(rows, ridge) : least_squares(rows, ridge),
                              euclidean(), options);
        const auto flow = resolve_flow(problem, {.noise = {.batch = batch},
                                                 .weight = pow(time_input(), 2),
                                                 .shrinkage = 1 + pow(time_input(), 1.5),
                                                 .mu = ridge > 0.01 ? ridge : 0})
                              .flow;
        plans.push_back(plan_of(make(flow), TimeGrid::of_steps(0.02, 0.02, 900), 3));
      }
      Entry& sparse = plans[1].entries[0];
      REQUIRE(is_factored(*sparse.method));
      const MethodResults found = run(plans[1]).methods[0];
      const MethodResults expected = run(plans[0]).methods[0];
      for (Index path = 0; path < 3; ++path) CHECK(mismatch(found.kept[path], expected.kept[path]) < 1e-9);
      CHECK(found.gradient_calls == expected.gradient_calls);
      sparse.method = watch(sparse.method, {std::make_shared<Idle>()});
      check_same(run(plans[1]).methods[0], found);
    }
  }
}

namespace {

/// The last x of a typed method on least squares, with dense rows and with sparse ones.
std::vector<Matrix> ends_both_ways(const SchemeFormulas& formulas, Index steps, const Vector& start) {
  std::vector<Matrix> ends;
  for (const Dataset& rows : dense_and_sparse(30, 400, 5, 8)) {
    const Problem problem(least_squares(rows), euclidean(), {.start = start});
    const auto method = typed(formulas)(resolve_flow(problem, {.noise = {.batch = 1}}).flow);
    REQUIRE(is_factored(*method) == !ends.empty());
    ends.push_back(
        run(plan_of(method, TimeGrid::of_steps(1, 1, steps), 1)).methods[0].kept[0].topRightCorner(400, 1));
  }
  return ends;
}

}  // namespace

TEST_CASE("on sparse rows the units of a method's states cost no digits") {
  std::mt19937 random(2);
  for (int trial = 0; trial < 30; ++trial) {
    const auto unit = [&] { return std::pow(10.0, static_cast<int>(random() % 25) - 12); };
    const double first = unit();
    const double second = unit();
    const double decay = std::array{0.5, 0.9, 0.99}[trial % 3];
    // With x0 = 0, a user may well start a sum of gradients there.
    SchemeFormulas formulas{{fmt::format("v = {}*v + {}*G(x)", decay, first)},
                            {{"v", trial % 4 == 0 ? "x0" : "0*x0"}}};
    if (trial % 2 == 0) {
      formulas.updates.push_back(fmt::format("x = x - {}*v", 1e-4 / first));
    } else {
      formulas.states.emplace_back("u", "0*x0");
      formulas.updates.push_back(fmt::format("u = {}*u + {}*v", 0.98 * decay, second / first));
      formulas.updates.push_back(fmt::format("x = x - {}*u", 1e-6 / second));
    }
    const std::vector<Matrix> ends = ends_both_ways(formulas, 3000, Vector::Zero(400));
    CHECK_MESSAGE((ends[1] - ends[0]).norm() < 1e-10 * ends[0].norm(), fmt::format("{}", formulas.updates));
  }
}

TEST_CASE("on sparse rows momentum leaves a feature alone that no row has") {
  const SchemeFormulas nesterov{{"p = x + (k - 1)/(k + 2)*(x - before)", "before = x", "x = p - 1e-7*G(p)"},
                                {{"before", "x0"}}};
  const std::vector<Matrix> ends = ends_both_ways(nesterov, 200'000, Vector::Constant(400, 0.7));
  CHECK((ends[0].array() == 0.7).count() > 200);
  CHECK(((ends[1].array() == 0.7) == (ends[0].array() == 0.7)).all());
}

TEST_CASE("steps on sparse rows keep their digits over ten million steps" * long_run) {
  const std::array data = dense_and_sparse(50, 280, 5, 3);
  const Compiling scope("always");
  for (const std::string name : {"sgd", "three-sequence"}) {
    std::vector<Matrix> ends;
    for (const Dataset& rows : data) {
      const auto [flow, grid, scales, weight, shrinkage] = resolve_flow(
          Problem(logistic(rows, 0.01), euclidean()), {.noise = {.batch = 1}, .steps = 10'000'000});
      ends.push_back(run(plan_of(linear_methods.at(name)(flow), grid, 1)).methods[0].kept[0].topRows(280));
    }
    CHECK_MESSAGE(mismatch(ends[1], ends[0]) < 1e-9, name);
  }
}

TEST_CASE("a rule that is not linear in its vectors takes whole steps on sparse rows") {
  const auto loss = logistic(dense_and_sparse(50, 400, 5, 3)[1], 0.01);
  const auto flow = resolve_flow(Problem(loss, euclidean()), {.noise = {.batch = 1}}).flow;
  for (const char* update :
       {"x = x - 0.1*G(x)/(1 + norm(x))", "x = x - 0.1*G(x - 0.1*G(x))", "x = x - 0.1*G(x) + 0.001",
        "x = x - 0.1*G(x)*G(x)", "x = x - 0.1*(G(x) + grad(x))"})
    CHECK_FALSE(is_factored(*typed({{update}})(flow)));
  const auto on_ball = resolve_flow(Problem(loss, ball(1)), {.noise = {.batch = 1}}).flow;
  CHECK_FALSE(is_factored(*stochastic_mirror_descent(on_ball, 0.1)));
}

}  // namespace mirrorflow::testing
