#include "formulas.hpp"
#include <mirrorflow/lib/formula/conditions.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>

#include <random>

namespace mirrorflow::testing {
namespace {

/// A formula, with its value and its slope in u as plain C++.
struct Branching {
  using Value = std::array<double, 2>;
  std::string text;
  std::function<Value(double t, double u, double v)> at;
};

Branching random_branching(std::mt19937& random, int depth) {
  using Value = Branching::Value;
  const std::array<Branching, 4> leaves{{{"t", [](double t, double, double) { return Value{t, 0}; }},
                                         {"u", [](double, double u, double) { return Value{u, 1}; }},
                                         {"v", [](double, double, double v) { return Value{v, 0}; }},
                                         {"0.25", [](double, double, double) { return Value{0.25, 0}; }}}};
  if (depth == 0) return leaves[random() % leaves.size()];
  const std::array parts{random_branching(random, depth - 1), random_branching(random, depth - 1),
                         random_branching(random, static_cast<int>(random() % depth))};
  using Form = std::pair<const char*, Value (*)(Value, Value, Value)>;
  const std::array<Form, 7> forms{
      {{"if({0} < {1}, {2}, {1})", [](Value a, Value b, Value c) { return a[0] < b[0] ? c : b; }},
       {"if({0} >= {1} and not {2} > 0, {0}, {2})",
        [](Value a, Value b, Value c) { return a[0] >= b[0] && !(c[0] > 0) ? a : c; }},
       {"if(-1 < {0} <= {1} or {2} == 0.25, {1}, -{0})",
        [](Value a, Value b, Value c) {
          return (-1 < a[0] && a[0] <= b[0]) || c[0] == 0.25 ? b : Value{-a[0], -a[1]};
        }},
       {"if({0} > 0, 8*{0}*({0})^0*(log({0}) < 1e9), {1})",
        [](Value a, Value b, Value) { return a[0] > 0 ? Value{8 * a[0], 8 * a[1]} : b; }},
       {"if({0} != {1}, if({2} > 0, {0}, {1}), {2})",
        [](Value a, Value b, Value c) { return a[0] != b[0] ? (c[0] > 0 ? a : b) : c; }},
       {"({0} + 2*{1})", [](Value a, Value b, Value) { return Value{a[0] + 2 * b[0], a[1] + 2 * b[1]}; }},
       {"({0}*({1} > {2}))", [](Value a, Value b, Value c) { return b[0] > c[0] ? a : Value{}; }}}};
  const Form form = forms[random() % forms.size()];
  return {fmt::format(fmt::runtime(form.first), parts[0].text, parts[1].text, parts[2].text),
          [=](double t, double u, double v) {
            return form.second(parts[0].at(t, u, v), parts[1].at(t, u, v), parts[2].at(t, u, v));
          }};
}

}  // namespace

TEST_CASE("conditions bind as in Python") {
  for (const char* text : {"1 + 1 == t", "not t < 1 and t > 1", "t > 1 or t > 5 and t > 9", "1 < t <= 2",
                           "not not t", "t and 3", "not 3 < t < 9", "t != -t", "-t^2 < 0", "t>=2"})
    CHECK_MESSAGE(value(text) == 1, text);
  for (const char* text : {"3 > t > 2", "not t or 0", "(t > 1 or t > 5) and t > 9", "t < 2", "not t == 2"})
    CHECK_MESSAGE(value(text) == 0, text);
  CHECK(value("if(t - 2, 5, 7) + if(t, 10, 20)") == 17);
}

TEST_CASE("only a branch that is taken needs a value") {
  CHECK(value("if(t > 3, log(t - 3), 4)") == 4);
  CHECK(value("if(0 > 0, 1/0 + log(-1), 4) + (0 and 1/0) + (1 or log(0))") == 5);
  CHECK(value("t > 3 and log(t - 3) < 1") == 0);
  CHECK(std::isnan(value("if(log(t - 3) < 1, 1, 2)")));
  CHECK(std::isnan(value("if(t < 3, log(t - 3), 2)")));
}

TEST_CASE("the words of conditions are not reserved, and other spellings get a hint") {
  Scope scope;
  for (const char* name : {"if", "and", "or", "not", "order", "note"}) scope.define(name, 2);
  CHECK(parse_formula("if*and + or - not + if(order > note, 9, 1)", scope).is(5));
  const auto error = [](const char* text) {
    return refusal_of([&] { parse_formula(text, scope_of("u", "v")); });
  };
  check_mentions(error("if(u = 1, 2, 3)"), {"column 6", "=="});
  check_mentions(error("(u > 0 && v > 0)"), {"column 8", "and, or"});
  for (const char* text : {"if(u, 1)", "1 if u > 0 else 2", "u > 0 ? 1 : 2"})
    check_mentions(error(text), {"if(condition, "});
}

TEST_CASE("random branches have the right values and slopes, whatever the other lanes take") {
  std::mt19937 random(3);
  const Scope scope = scope_of("u", "v");
  const std::vector<Expression> targets{scope.values.at("u"), scope.values.at("v")};
  for (int trial = 0; trial < 600; ++trial) {
    const Branching sample = random_branching(random, 1 + trial % 3);
    INFO(sample.text);
    const Expression formula = parse_formula(sample.text, scope);
    const Program program(targets, {formula, derivative(formula, targets[0])});
    const Tile points = normal_tile(trial % 2 == 0 ? 1 : 11, 2, trial);
    Tile state = points;
    update_at(0.3, program, state);
    Tile expected = points;
    for (Index lane = 0; lane < points.rows(); ++lane) {
      const Branching::Value value = sample.at(0.3, points(lane, 0), points(lane, 1));
      expected.row(lane) << value[0], value[1];
    }
    CHECK(mismatch(state, expected) < 1e-14);
  }
}

TEST_CASE("a branch that no lane takes is not computed") {
  int calls = 0;
  const auto counter = std::make_shared<TileFunction>(TileFunction{"dear",
                                                                   0,
                                                                   [&](auto in, TileOut out) {
                                                                     ++calls;
                                                                     out = in[0];
                                                                   },
                                                                   {}});
  Scope scope = scope_of("u", "v");
  scope.functions["dear"] = {1, [&](auto in) { return Expression::call(counter, {in[0]}); }};
  const auto calls_of = [&](const char* text, const Tile& points) {
    Lanes out(points.rows());
    calls = 0;
    Program({parse_formula(text, scope)}).run({0.3}, {points}, out);
    return calls;
  };
  const Tile points{{1.0, 1.0}, {2.0, -1.0}};
  CHECK(calls_of("if(u > 5, 2*dear(v) + 1, u) + if(u > 5, dear(v), 0)", points) == 0);
  CHECK(calls_of("if(t > 1, dear(v), if(u > 0, 1, dear(u)))", points) == 0);
  CHECK(calls_of("if(u > 1.5, dear(v), u)", points) == 1);
  CHECK(calls_of("if(u > 5, dear(v), u) + dear(v)", points) == 1);
}

}  // namespace mirrorflow::testing
