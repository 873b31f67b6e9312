// Rates: how a run is extended, and which slopes are trusted.

#include "verdict_support.hpp"

namespace mirrorflow::testing {
namespace {

/// On a ball too large to matter, so that no exact moments take the place of the paths.
std::string sgd_claim(const std::string& step, double sigma, double exponent) {
  return fmt::format(
      "[problem]\nQ=[[1, 0], [0, 2]]\nx0=[1, "
      "1]\ngeometry='ball'\nradius=1e3\n[noise]\nsigma={}\n[claim]\nexponent={}\n"
      "[run]\nmethods=['m']\n[method.m]\nupdate=['x = mirror(x - {}*G(x))']\n",
      sigma, exponent, step);
}

}  // namespace

TEST_CASE("an extended run goes on from its ends, and equals one that was planned so long") {
  const std::string text = sgd_claim("2/(k + 4)", 1, -1);
  const Settings few{"run.paths=256", "run.budget=0.2"};
  Index steps_run = 0;
  const auto counting = [&](const Plan& plan, const std::string& /*stage*/) {
    steps_run += plan.grid.steps - (plan.entries[0].from ? plan.entries[0].from->front().substeps_done : 0);
    return run(plan);
  };
  const Outcome outcome =
      run(read_experiment({.name = "test.toml", .text = text, .overrides = few}, Command::verify), counting);
  const Verdict& verdict = outcome.verdicts.at("m");
  REQUIRE(verdict.extension);
  CHECK(verdict.extension->steps >= 4000);
  CHECK(steps_run == verdict.extension->steps);
  CHECK(outcome.results.saves.back().step == 1000);
  CHECK(last(outcome, "gap").mean == last(verified(text, {"run.budget=0"}), "gap").mean);

  const Verdict planned =
      verdict_of(text, few + Settings{fmt::format("run.steps={}", verdict.extension->steps)});
  CHECK_FALSE(planned.extension);
  CHECK(verdict.exponent.value().measured.fitted ==
        doctest::Approx(planned.exponent.value().measured.fitted).epsilon(0.02));
}

TEST_CASE("what the user fixed is not extended, and the advice decides" * long_run) {
  const std::string slow =
      "[problem]\nQ=[[1, 0], [0, 1e-5]]\nx0=[1, "
      "1]\n[claim]\nexponent=-1\n[run]\nmethods=['m']\n[method.m]\nupdate=['x = x - G(x)/L']";
  const auto advised = [](const Check& check, const std::string& words) {
    check_status(check, Status::inconclusive, {words});
    return std::stod(check.detail.substr(check.detail.find(words) + words.size()));
  };
  const Verdict fixed = verdict_of(slow, {"run.steps=1000"});
  CHECK_FALSE(fixed.extension);
  check_status(
      verdict_of(slow, {fmt::format("run.t1={}", advised(fixed["exponent"], "run to t1 = "))})["exponent"],
      Status::holds);
  const double budget = advised(verdict_of(slow, {"run.budget=0.001"})["exponent"], "run.budget = ");
  check_status(verdict_of(slow, {fmt::format("run.budget={}", budget)})["exponent"], Status::holds);
}

TEST_CASE("paths are added where the sampling error hides the answer" * long_run) {
  // The true slope is -1, which is 0.03 within the limit.
  const std::string text = sgd_claim("2/(k + 4)", 1, -1.07);
  const Verdict verdict = verdict_of(text, {"run.steps=1000"});
  check_status(verdict["exponent"], Status::holds);
  CHECK(verdict.extension.value().paths > 256);
  CHECK(verdict.extension.value().steps == 1000);
  CHECK_FALSE(verdict_of(text, {"run.steps=1000", "run.paths=256"}).extension);
}

TEST_CASE("a noise floor that no run has reached keeps an exponent from holding") {
  for (const double sigma : {1e-3, 1e-5}) {
    const Check check = verdict_of(sgd_claim("0.002", sigma, -1), {"run.steps=2000"})["exponent"];
    check_status(check, Status::inconclusive, {"has not settled"});
  }
}

TEST_CASE("no slope is judged before the last turn of the step's formula" * long_run) {
  for (const char* step : {"min(0.1, 5000/k)", "max(1e-5, 1/(k + 10))", "if(k < 1e5, 0.1, 2/k)"})
    check_status(verdict_of(sgd_claim(step, 1, -1), {"run.steps=1000"})["exponent"], Status::inconclusive,
                 {"changes at about"});
  check_status(verdict_of(sgd_claim("min(0.1, 2/k)", 1, -1), {"run.budget=0.5"})["exponent"], Status::holds);
}

TEST_CASE("a power law that reaches rounding level keeps its exponent" * long_run) {
  // The gap is 2/((k + 1)(k + 2))^2.
  const std::string text =
      "[problem]\nQ=[[1]]\nx0=[1]\n[run]\nmethods=['m']\n[method.m]\nupdate=['x = x - 2/(k + 2)*G(x)']";
  check_status(verdict_of(text, {"claim.exponent=-4"})["exponent"], Status::holds);
  check_violated(verdict_of(text, {"claim.exponent=-5"})["exponent"], {"t^-4.00"});
}

TEST_CASE("a step that shrinks slowly, or is tiny, refutes no rate" * long_run) {
  CHECK(verdict_of(sgd_claim("0.4/(1 + 1e-6*k)", 1, -1), {"run.budget=4"}).status() != Status::violated);
  CHECK(verdict_of(sgd_claim("1e-6", 0, -1), {"problem.Q=[[1, 0], [0, 0.1]]"}).status() != Status::violated);
}

TEST_CASE("a rule that has no value once it has converged is not blamed for steps that nobody asked for") {
  const std::string text =
      "[problem]\nQ=[[1]]\nx0=[1]\n[claim]\nexponent=-1\n[run]\nmethods=['m']\n[method.m]\n"
      "update=['g = G(x)', 'x = x - if(k < 1200, 0.005, 0.5)*g*(1 + 1e-300*log(gap(x)))']";
  CHECK(verdict_of(text, {"run.steps=4000"}).status() == Status::violated);
  CHECK(verdict_of(text).status() != Status::violated);
}

TEST_CASE("no cycle passes for a trend" * long_run) {
  for (const int period : {2, 3, 5, 8, 13, 21}) {
    INFO(period);
    // The gap goes round between 0 and 2 for ever, and is 0 at the last step.
    const std::string text = fmt::format(
        "[problem]\nQ=[[1]]\nx0=[1]\n[claim]\nexponent=-0.3\n[run]\nmethods=['m']\nsteps={}\n"
        "[method.m]\nupdate=['x = x0*(1 - cos(2*pi*k/{}))']",
        2000 * period, period);
    const Verdict verdict = verdict_of(text);
    check_violated(verdict["exponent"]);
    CHECK(std::abs(verdict.exponent.value().measured.fitted) < 0.02);
  }
}

TEST_CASE("exact moments have the slope of their closed form") {
  // E x^2 = t^(-2a + b^2) for dx = -a x/t dt + b x/sqrt(t) dW, though almost every path falls like t^(-2a -
  // b^2).
  for (const double spread : {0.5, 1.0, 2.0}) {
    const std::string text = fmt::format(
        "[sde]\nstate=['x']\nx0=[1]\ndrift=['-2.5*x/t']\ndiffusion=['{}*x/sqrt(t)']\nlyapunov={{V='x^2'}}\n"
        "[claim]\nexponent=-1.5\n[run]\nt0=1\nt1=20\npaths=16",
        spread);
    const double slope = spread * spread - 5;
    check_status(verdict_of(text)["exponent"], slope < -1.5 ? Status::holds : Status::violated,
                 {"exact mean", fmt::format("t^{:.2f}", slope)});
  }
}

TEST_CASE("a method whose constants follow the length is run anew" * long_run) {
  const Settings settings{"noise.sigma=1", methods({"ac-sa"}), "run.paths=64"};
  check_status(verdict_of(small_quadratic, settings + Settings{"claim.exponent=-0.5"})["exponent"],
               Status::holds, {"runs of many lengths"});
  check_violated(verdict_of(small_quadratic, settings + Settings{"claim.exponent=-1"})["exponent"],
                 {"runs of many lengths"});
}

}  // namespace mirrorflow::testing
