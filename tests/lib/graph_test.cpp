#include "../support.hpp"
#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>

#include <random>
#include <thread>

namespace mirrorflow::testing {
namespace {

Scope scope_with_parameter(double value) {
  Scope scope;
  scope.define("t", time_input());
  scope.define("c", Expression::parameter("c", value));
  return scope;
}

/// A formula in the vectors u and v and the scalar r, with its value on a tile that has them side by side.
std::pair<Expression, Tile> random_combination(std::mt19937& random, const Tile& in, int depth) {
  constexpr Index d = 3;
  if (depth == 0) {
    const Index first = random() % 3 * d;
    if (first < 2 * d) return {Expression::input({0, first}, d), in.middleCols(first, d)};
    return {Expression::input({0, first}).spread_to(d), in.col(first).replicate(1, d)};
  }
  const auto [a, a_value] = random_combination(random, in, depth - 1);
  const auto [b, b_value] = random_combination(random, in, static_cast<int>(random() % depth));
  const double factor = 0.25 * static_cast<double>(random() % 9) - 1;
  switch (random() % 7) {
    case 0:
      return {a + b, a_value + b_value};
    case 1:
      return {a - b, a_value - b_value};
    case 2:
      return {b - a, b_value - a_value};
    case 3:
      return {a * b, a_value * b_value};
    case 4:
      return {b + factor * (a - b), b_value + factor * (a_value - b_value)};
    case 5:
      return {a * (factor * time_input()), a_value * (factor * 2)};
    default:
      return {factor * a, factor * a_value};
  }
}

}  // namespace

TEST_CASE("equal formulas are one node, on any thread") {
  const Expression kept = parse_time_formula("sin(t)^2 + 1/t");
  CHECK(kept == parse_time_formula("sin(t)*sin(t) + 1/t"));
  CHECK(kept != parse_time_formula("sin(t)^2 + 2/t"));
  std::array<int, 4> differences{};
  {
    std::vector<std::jthread> threads;
    for (int& count : differences) {
      threads.emplace_back([&] {
        for (int k = 0; k < 2000; ++k) {
          const std::string text = fmt::format("exp(t + {})", k % 5);
          count +=
              parse_time_formula(text) + kept != parse_time_formula(text + " + (sin(t)^2 + 1/t)") ? 1 : 0;
        }
      });
    }
  }
  CHECK(differences == std::array<int, 4>{});
}

TEST_CASE("a parameter runs as its number, and stays a symbol") {
  for (const char* text :
       {"c*t", "t^c", "exp(c*t)/(1 + c^2)", "if(c > 0.5, c*t, c + t)", "max(c, 0.1)*t - c"}) {
    for (const double value : {0.0, 1.0, 2.0}) {
      INFO(text, " at ", value);
      const auto typed = [&](double number) { return parse_formula(text, scope_with_parameter(number)); };
      const auto at = [](const Expression& formula) { return Program({formula})({1.7}); };
      CHECK(!has_part(typed(value), [](const Node& part) { return part.op == Op::parameter; }));
      CHECK(at(typed(value).symbolic()) == doctest::Approx(at(typed(value))).epsilon(1e-14));
      CHECK(with_parameters(typed(value), {{"c", 0.75}}) == typed(0.75));
      const double slope = (at(typed(value + 1e-6)) - at(typed(value - 1e-6))) / 2e-6;
      CHECK(at(derivative(typed(value), Expression::parameter("c", value))) ==
            doctest::Approx(slope).epsilon(1e-7));
    }
  }
}

TEST_CASE("a problem's functions are tagged, and its constants are symbols") {
  Scope scope;
  add_problem_names(
      scope,
      std::make_shared<Problem>(quadratic(Matrix{{2.0, 0.0}, {0.0, 1.0}}, Vector{{1.0, 1.0}}), simplex()),
      0.5);
  const std::map<std::string, Oracle> tags{{"grad(x0)", Oracle::gradient}, {"hess(x0, x0)", Oracle::hessian},
                                           {"mirror(x0)", Oracle::mirror}, {"dual(x0)", Oracle::dual},
                                           {"gap(x0)", Oracle::gap},       {"coupling(x0)", Oracle::coupling},
                                           {"optimum", Oracle::optimum},   {"x0", Oracle::start}};
  for (const auto& tag : tags) CHECK_MESSAGE(parse_formula(tag.first, scope).is(tag.second), tag.first);
  CHECK(with_parameters(parse_formula("L/mu", scope), {{"L", 12}}).is(24));
}

TEST_CASE("fused steps update vectors in place as the formulas say") {
  std::mt19937 random(5);
  for (int trial = 0; trial < 1500; ++trial) {
    Tile state = normal_tile(trial % 3 == 0 ? 1 : 21, 7, trial);
    const auto [u, u_value] = random_combination(random, state, trial % 5);
    const auto [v, v_value] = random_combination(random, state, trial / 5 % 4);
    const Program program({Expression::input({0, 0}, 3), Expression::input({0, 3}, 3), time_input()},
                          {u, v, time_input() + 1});
    std::array t{2.0};
    Program::Frame frame(state.rows());
    program.update(t, frame.writing(0, state.data()));
    INFO(trial);
    CHECK(mismatch(state.leftCols(3), u_value) < 1e-13);
    CHECK(mismatch(state.middleCols(3, 3), v_value) < 1e-13);
    CHECK(t[0] == 3);
  }
}

}  // namespace mirrorflow::testing
