#include "formulas.hpp"
#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/formula/passes/logarithmic.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>

#include <random>

namespace mirrorflow::testing {
namespace {

/// A random smooth formula with its value at t = 0.3, x = 0.7 and y = -1.2, worked out apart from the engine.
std::pair<std::string, double> random_formula(std::mt19937& random, int depth) {
  const std::array<std::pair<std::string, double>, 5> leaves{
      {{"t", 0.3}, {"x", 0.7}, {"y", -1.2}, {"2.5", 2.5}, {"1", 1}}};
  if (depth == 0) return leaves[random() % leaves.size()];
  const auto [a, u] = random_formula(random, depth - 1);
  const auto [b, v] = random_formula(random, static_cast<int>(random() % depth));
  const std::array<std::pair<std::string, double>, 17> forms{
      {{"{0} + ({1})", u + v},
       {"{0} - ({1})", u - v},
       {"({0})*({1})", u * v},
       {"({0})/(2 + ({1})^2)", u / (2 + v * v)},
       {"-({0})**2", -u * u},
       {"sin({0})*cos({1})", std::sin(u) * std::cos(v)},
       {"exp(tanh({0}))", std::exp(std::tanh(u))},
       {"log(1 + ({0})^2)", std::log(1 + u * u)},
       {"(1 + ({0})^2)^1.5", std::pow(1 + u * u, 1.5)},
       {"(3 + sin({0}))^atan({1})", std::pow(3 + std::sin(u), std::atan(v))},
       {"asinh({0}) - t*({1})", std::asinh(u) - 0.3 * v},
       {"3*({0}) + t*({1})", 3 * u + 0.3 * v},
       {"asin(sin({0})/2) + acos(cos({1})/3)", std::asin(std::sin(u) / 2) + std::acos(std::cos(v) / 3)},
       {"atanh(cos({0})/2)*tan(sin({1}))", std::atanh(std::cos(u) / 2) * std::tan(std::sin(v))},
       {"acosh(3 + sin({0})) + sinh(cos({1}))", std::acosh(3 + std::sin(u)) + std::sinh(std::cos(v))},
       {"sqrt(cosh(sin({0})))", std::sqrt(std::cosh(std::sin(u)))},
       {"max(sin({0}), 2 + cos({1})^2) + min(abs(sin({0}) - 2), 9)",
        2 + std::cos(v) * std::cos(v) + 2 - std::sin(u)}}};
  const auto& form = forms[random() % forms.size()];
  return {fmt::format(fmt::runtime(form.first), a, b), form.second};
}

}  // namespace

TEST_CASE("formulas follow the usual precedence") {
  CHECK(value("-t^2") == -4);
  CHECK(value("2^3^2") == 512);
  CHECK(value("2**-1") == 0.5);
  CHECK(value("8/t/2 - 1 - 1") == 0);
  CHECK(value(" 1e1+.5\n") == 10.5);
  CHECK(value("cos(pi)") == -1);
  CHECK(value("(-t)^3") == -8);
}

TEST_CASE("a formula's error points at its column") {
  const auto error = [](const std::string& text) {
    return refusal_of([&] { parse_formula(text, scope_of("x", "y")); });
  };
  check_mentions(error("1 + sqr(x)"), {"column 5", "did you mean \"sqrt\"", "\n        ^"});
  check_mentions(error("2x"), {"column 2", "a product needs *"});
  check_mentions(error("(x + y"), {"column 7", "expected )"});
  check_mentions(error("x + "), {"column 5", "expected a number"});
  check_mentions(error("max(x)"), {"takes 2 arguments"});
  check_mentions(error("x/0"), {"column 2", "divides by zero"});
  check_mentions(error("x + log(-1)"), {"column 5", "no finite value"});
  check_mentions(error(std::string(5000, '(')), {"nesting is limited"});
  check_mentions(error(std::string(20'000, '1')), {"the limit is"});
}

TEST_CASE("random formulas have the right values and derivatives") {
  std::mt19937 random(1);
  const Scope scope = scope_of("x", "y");
  constexpr double h = 1e-6;
  Tile points = repeated(Vector{{0.7, -1.2}}, 11);
  points(1, 0) += h;
  points(2, 0) -= h;
  for (int trial = 0; trial < 400; ++trial) {
    const auto sample = random_formula(random, 1 + trial % 4);
    INFO(sample.first);
    const Expression formula = parse_formula(sample.first, scope);
    Tile out(11, 3);
    Program({formula, derivative(formula, scope.values.at("x")), formula}).run({0.3}, {points}, out);
    CHECK(mismatch(out.block(3, 0, 8, 1), Tile::Constant(8, 1, sample.second)) < 1e-11);
    CHECK((out.col(0) == out.col(2)).all());
    CHECK(std::abs(out(0, 1) - (out(1, 0) - out(2, 0)) / (2 * h)) <
          1e-6 * (1 + std::abs(out(0, 1)) + std::abs(sample.second)));
  }
}

TEST_CASE("an update in place reads the old values") {
  std::mt19937 random(2);
  const Scope scope = scope_of("x", "y");
  const std::vector<Expression> targets{scope.values.at("x"), scope.values.at("y")};
  for (int trial = 0; trial < 300; ++trial) {
    const auto first = random_formula(random, trial % 3);
    const auto second = random_formula(random, trial / 3 % 3);
    INFO(first.first, " and ", second.first);
    Tile state = repeated(Vector{{0.7, -1.2}}, 9);
    update_at(0.3, Program(targets, {parse_formula(first.first, scope), parse_formula(second.first, scope)}),
              state);
    CHECK(mismatch(state, repeated(Vector{{first.second, second.second}}, 9)) < 1e-12);
  }
}

TEST_CASE("slopes stay finite where a root meets zero") {
  const Scope scope = scope_of("x", "y");
  Tile out(1, 1);
  Program({derivative(parse_formula("x^1.5 + sqrt(max(x, 0))", scope), scope.values.at("x"))})
      .run({0}, {Tile(Tile::Zero(1, 2))}, out);
  CHECK(out(0) == 0);
}

TEST_CASE("schedules are evaluated past the range of a double") {
  CHECK(evaluate_logarithmically(parse_time_formula("3*t^2*exp(t) - 1"), 1000).log_size ==
        doctest::Approx(1000 + std::log(3e6)).epsilon(1e-14));
  CHECK(evaluate_logarithmically(parse_time_formula("2^t/cosh(t)"), 2000).log_size ==
        doctest::Approx(2001 * std::log(2.0) - 2000).epsilon(1e-13));
}

TEST_CASE("vector formulas know their types, and whether they may be rotated") {
  Scope scope;
  add_problem_names(
      scope,
      std::make_shared<Problem>(quadratic(Matrix{{2.0, 0.5}, {0.5, 1.0}}, Vector{{1.0, -1.0}}), ball(1)), 0);
  scope.define("x", Expression::input({0, 0}, 2));
  for (const char* text : {"2*x - grad(x)/L", "dot(x, hess(x, optimum))*x0", "exp(gap(x))*mirror(x)/norm(x)",
                           "0*x", "coupling(-x)"}) {
    CHECK_MESSAGE(commutes_with_rotation(parse_formula(text, scope)), text);
  }
  for (const char* text :
       {"x + 1", "x*x", "exp(x)", "sum(x)", "1/x", "gap(abs(x))", "dot(x*x, x)", "0*x + 1"}) {
    CHECK_MESSAGE(!commutes_with_rotation(parse_formula(text, scope)), text);
  }
  check_mentions(refusal_of([&] { parse_formula("1 + grad(L)", scope); }),
                 {"column 5", "grad takes a vector"});
}

}  // namespace mirrorflow::testing
