#include "support.hpp"
#include <mirrorflow/discretize/order_study.hpp>
#include <mirrorflow/sde/integrators/rosenbrock.hpp>

#include <numbers>

namespace mirrorflow::testing {
namespace {

std::string equation(const std::string& drift, const std::string& diffusion, double start) {
  return fmt::format("[sde]\nstate=['x']\nx0=[{}]\ndrift=['{}']\ndiffusion=['{}']\n[run]\nt1=1\npaths=16\n",
                     start, drift, diffusion);
}

const std::string robertson =
    "[sde]\nstate=['a','b','c']\nx0=[1,0,0]\n"
    "drift=['-0.04*a + 1e4*b*c', '0.04*a - 3e7*b^2 - 1e4*b*c', '3e7*b^2']\n[run]\nt1=100\n";

const std::string by_reference = methods({"reference"});

std::string note_of(const std::string& text, const Settings& settings = {}) {
  const Outcome outcome = simulate(text, settings);
  CHECK(outcome.status() == failed_paths);
  return outcome.experiment.notes.at(0);
}

void check_lacks(const std::string& text, const std::vector<std::string>& parts) {
  for (const std::string& part : parts)
    CHECK_MESSAGE(text.find(part) == std::string::npos, text, " has ", part);
}

}  // namespace

TEST_CASE("the stiff step has order four where the drift reads t") {
  const auto sde = read_experiment({.text = equation("sin(3*t) - x^2", "0", 1)}, Command::simulate).model.sde;
  const auto solved = [&](int steps) {
    Vector x = sde->initial_state();
    Vector slope = x;
    for (int k = 0; k < steps; ++k) {
      sde->drift(1.0 * k / steps, as_tile(x), into(slope));
      x = rosenbrock_step(*sde, 1.0 * k / steps, 1.0 / steps, x, slope).state;
    }
    return x[0];
  };
  CHECK(std::log2((solved(16) - solved(32)) / (solved(32) - solved(64))) == doctest::Approx(4).epsilon(0.05));
}

TEST_CASE("the reference solves stiff equations in few steps") {
  const Outcome kinetics = simulate(robertson, {by_reference, "run.t1=1e5", "run.save_at=[100, 1e5]"});
  CHECK(kinetics.results.methods[0].at(0, "b").mean * 1e6 == doctest::Approx(6.15359).epsilon(1e-6));
  CHECK(std::abs(last(kinetics, "a").mean - 0.017866) < 1e-6);
  CHECK(kinetics.results.methods[0].gradient_calls < 1e6);
  const Outcome driven =
      simulate(equation("-1e8*(x - sin(t)) + cos(t)", "0", 0), {by_reference, "run.dt=0.1"});
  CHECK(std::abs(last(driven, "x").mean - std::sin(1.0)) < 1e-9);
}

TEST_CASE("the reference holds each component to its own size") {
  for (const char* large : {"1e-40", "2.5e19", "1e40"}) {
    const Outcome outcome =
        simulate(fmt::format("[sde]\nstate=['M','x']\nx0=[{}, 1]\ndrift=[0, '1 - 4*x']\n", large),
                 {by_reference, "run.t1=100", "run.dt=10"});
    CHECK(std::abs(last(outcome, "x").mean - 0.25) < 1e-9);
  }
  const Settings run{by_reference, "run.t1=100", "run.dt=10"};
  CHECK(std::abs(last(simulate(equation("1 - 4*x", "0", 1e30), run), "x").mean - 0.25) < 1e-9);
  CHECK(last(simulate(equation("(1 + (t - 55.3)/abs(t - 55.3))/2", "0", 0), run), "x").mean ==
        doctest::Approx(44.7).epsilon(1e-9));
  const Outcome cancelling = simulate(
      "[sde]\nstate=['x','v','e']\nx0=[1, 0, 0]\ndrift=['v', '-x', '(x + v)^2 - x^2 - 2*x*v - v^2']\n", run);
  CHECK(std::abs(last(cancelling, "x").mean - std::cos(100.0)) < 1e-7);
}

TEST_CASE("the reference is not held up by a drift that is all rounding") {
  const Settings run{by_reference, "run.t1=200", "run.dt=1", "run.save_at=[5, 200]"};
  for (const char* drift : {"1 - exp(x)", "(1 + 1e-17) - exp(x)", "1/2 - exp(4*x)/(1 + exp(4*x))"}) {
    const Outcome outcome = simulate(equation(drift, "0", 1), run);
    CHECK(std::abs(last(outcome, "x").mean) < 1e-12);
    CHECK(outcome.results.methods[0].gradient_calls < 1e5);
  }
  // A decay that does not cancel keeps its digits, however far it goes.
  CHECK(last(simulate(equation("-x", "0", 1), run), "x").mean / std::exp(-200.0) ==
        doctest::Approx(1).epsilon(1e-6));
  const Outcome flow = simulate(R"([problem]
f = 'log(1 + exp(u)) - u/2 + log(1 + exp(v + u/9)) - (v + u/9)/2'
variables = ['u', 'v']
x0 = [0.4, -0.3]
[flow]
name = 'mertikopoulos-staudigl'
)",
                                {"run.steps=2000"});
  CHECK(flow.results.methods[0].failed_paths() == 0);
  CHECK(flow.results.methods[0].gradient_calls < 1e6);
}

TEST_CASE("a failure is told by its cause" * long_run) {
  const std::string stiff = note_of(equation("-1e5*x", "1", 1), {"run.dt=0.005"});
  check_mentions(stiff, {"is stiff", "implicit-euler"});
  check_lacks(stiff, {"tamed", "nonnegative"});
  check_mentions(note_of(robertson, {"run.t1=1e4", "run.dt=100"}),
                 {"is stiff", "the method reference did well"});
  const std::string steep = note_of(equation("-x^3", "0.1", 10), {"run.dt=0.1"});
  check_mentions(steep, {"faster than linearly", "x = 10"});
  check_lacks(steep, {"stiff"});
  const std::string growing = note_of(equation("x^2", "0", 2), {by_reference});
  check_mentions(growing, {"grows without bound near t = 0.5"});
  check_lacks(growing, {"euler", "substeps"});
  const std::string bounded = note_of(equation("1000*x*(1 - x)", "0.001*x", 1e-6), {"run.dt=0.01"});
  check_mentions(bounded, {"is stiff"});
  check_lacks(bounded, {"without bound", "implicit-euler"});
  const std::string spring =
      note_of("[sde]\nstate=['x','v']\nx0=[1,0]\ndrift=['v','-1e6*x']\n", {"run.dt=0.0008", "run.t1=4"});
  check_mentions(spring, {"turns faster"});
  check_lacks(spring, {"faster than linearly", "implicit-euler"});
  const std::string undefined = note_of(equation("(x + 23)/(exp(x + 23) - 1)", "0.1", -23), {"run.dt=0.1"});
  check_mentions(undefined, {"drift of x, \"(x + 23)/(exp(x + 23) - 1)\"", "t = 0, x = -23"});
  check_lacks(undefined, {"euler-maruyama.", "implicit", "tamed", "nonnegative", "smaller"});
}

TEST_CASE("advised substeps lose no path") {
  for (const double start : {5.0, 10.0, 40.0}) {
    const std::string text = equation("-x^3", "0.1", start);
    const std::string note = note_of(text, {"run.dt=0.125", "run.t1=2"});
    const std::size_t place = note.find("method.euler-maruyama.substeps = ");
    REQUIRE(place != std::string::npos);
    const std::string advice = note.substr(place, note.find(" did well") - place);
    CHECK(simulate(text, {"run.dt=0.125", "run.t1=2", advice}).status() == done);
  }
}

TEST_CASE("a step that cannot be chosen is refused with the time and the cause" * long_run) {
  const std::string friction = "[sde]\nstate=['x','v']\nx0=[1,1]\ndrift=['v','-v/abs(v)']\n[run]\nt1=2\n";
  check_mentions(refusal(friction, {by_reference}), {"t = 1 ", "discontinuous", "euler-maruyama"});
  CHECK(std::abs(last(simulate(friction), "x").mean - 1.5) < 0.01);
  check_mentions(refusal(equation("x^2", "0", 2)), {"grows without bound near t = 0.5"});
  check_mentions(refusal(robertson, {"run.t1=1e7"}), {"is stiff", "the method reference did well"});
  const std::string lorenz =
      "[sde]\nstate=['x','y','z']\nx0=[1,1,1]\ndrift=['10*(y-x)','x*(28-z)-y','x*y-8/3*z']\n[run]\nt1=100\n";
  check_mentions(refusal(lorenz, {by_reference}), {"from t = ", "chaotic", "run.dt"});
  CHECK(simulate(lorenz, {by_reference, "run.dt=0.1"}).status() == done);
}

TEST_CASE("an order study measures against a solution that sees a pulse") {
  const Outcome outcome = job(Command::order, equation("1e4*exp(-((t - 0.5017)*1e4)^2)", "0", 0),
                              {"run.dt=0.1", "run.levels=2", "run.budget=0"});
  CHECK(last(outcome, "distance").mean == doctest::Approx(std::sqrt(std::numbers::pi)).epsilon(1e-6));
}

TEST_CASE("an order study checks its options") {
  const Experiment experiment = read_experiment({.text = equation("-x", "1", 1)}, Command::order);
  Plan plan = experiment.plan;
  check_mentions(refusal_of([&] { study_order(plan, {}); }), {"at least one method"});
  plan.entries = {{"euler", integrate(experiment.model.sde, euler_maruyama())}};
  check_mentions(refusal_of([&] { study_order(plan, {}); }), {"weak_quantity", "one of x"});
  check_mentions(refusal_of([&] { study_order(plan, {.weak_quantity = "x", .exact = {{1.0, 2.0}}}); }),
                 {"2 formulas for 1 states"});
}

}  // namespace mirrorflow::testing
