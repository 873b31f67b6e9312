#include "strides.hpp"
#include <mirrorflow/discretize/rules/formula_scheme.hpp>

namespace mirrorflow::testing {
namespace {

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
