#include "formulas.hpp"
#include <mirrorflow/lib/formula/passes/switches.hpp>

#include <random>

namespace mirrorflow::testing {
namespace {

std::vector<Switch> switches_in(const std::string& text, double low = 0, double high = 10) {
  return switches_of(std::array{parse_time_formula(text)}, time_input()->variable, low, high);
}

std::string random_curve(std::mt19937& random, int depth) {
  if (depth == 0)
    return random() % 2 == 0 ? "t" : fmt::format("(t - {})", 0.37 * static_cast<double>(random() % 9));
  const std::array forms{"{0} + {1}", "{0} - 2*{1}",        "{0}*{1}",       "{0}/(1.5 + {1})", "sin(3*{0})",
                         "cos({0})",  "tan({0}/9)",         "abs({0})",      "sqrt({0})",       "log({0})",
                         "{0}^2",     "abs({0})^1.3",       "min({0}, {1})", "tanh({0})",       "cosh({0}/9)",
                         "asin({0})", "if({0} < 1, {1}, 2)"};
  return "(" +
         fmt::format(fmt::runtime(forms[random() % forms.size()]), random_curve(random, depth - 1),
                     random_curve(random, static_cast<int>(random() % depth))) +
         ")";
}

}  // namespace

TEST_CASE("a window in t is found however it is written") {
  for (const char* text : {"abs(t - 5.123) < 1e-7", "(t - 5.123)^2 < 1e-14",
                           "5.123 - 1e-7 < t < 5.123 + 1e-7", "exp(-((t - 5.123)/1e-7)^2) > exp(-1)"}) {
    INFO(text);
    const std::vector<Switch> found = switches_in(text);
    REQUIRE(found.size() == 2);
    CHECK(found[1].before - found[0].after == doctest::Approx(2e-7).epsilon(1e-6).scale(0));
  }
  CHECK(switches_in("sin(100*t) > 0", 0.01).size() == 318);
  CHECK(switches_in("min(t, 0.25) < t").size() == 1);
  CHECK(switches_in("abs(sin(t)) > sin(t)").size() == 3);
  CHECK(switches_in("min(1, t) == t").back().after == doctest::Approx(1));
  CHECK(switches_in("t - t^2 <= 0.26").empty());
  check_mentions(refusal_of([] { switches_in("sin(1e6*t) > 0"); }), {"too often"});
}

TEST_CASE("a random condition keeps its answer between its switches") {
  std::mt19937 random(11);
  std::size_t total = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const std::string text = random_curve(random, 1 + trial % 3) + " < 0.4321";
    INFO(text);
    const Program condition({parse_time_formula(text)});
    std::vector<Switch> found;
    // A sine of a pole changes without end.
    if (!refusal_of([&] { found = switches_in(text, 0.01, 3); }).empty()) continue;
    total += found.size();
    Index missed = 0;
    // Off the round numbers, where a pole may have switches closer together than the search resolves.
    for (double t = 0.0107; t + 0.002 < 3; t += 0.002) {
      const auto lies_here = [t](const Switch& change) {
        return change.after >= t && change.before <= t + 0.002;
      };
      // Where the condition gains or loses its value, no answer changes.
      if (condition({t}) + condition({t + 0.002}) == 1 && std::ranges::none_of(found, lies_here)) ++missed;
    }
    CHECK(missed == 0);
  }
  CHECK(total > 200);
}

}  // namespace mirrorflow::testing
