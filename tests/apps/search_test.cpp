// A claim's domain, where a run may begin, and what follows from a claim.

#include "verdict_support.hpp"

namespace mirrorflow::testing {
namespace {

const std::string slow_descent =
    "[problem]\nQ=[[1, 0], [0, 0.5]]\nx0=[3, 4]\n[run]\nmethods=['m']\nsteps=10\n[method.m]\nupdate=['x = x "
    "- 0.1*G(x)']\n";

std::string plain_claim(const std::string& drift, const std::string& diffusion, const std::string& claim) {
  return fmt::format(
      "[sde]\nstate=['x']\nx0=[1]\ndrift=['{}']\ndiffusion=['{}']\nlyapunov={{{}}}\n[run]\nt1=1\nsteps=50\n",
      drift, diffusion, claim);
}

}  // namespace

TEST_CASE("only a find inside the domain is a violation") {
  // LV = -2 x^2 (1 - x/10) is positive beyond 10.
  const auto search = [](const std::string& domain) {
    return verdict_of(plain_claim("-x + x^2/10", "0", "V='x^2'" + domain))["search"];
  };
  check_violated(search(""), {"give it a domain"});
  check_status(search(", domain='x <= 10'"), Status::holds);
  check_violated(search(", domain='x <= 10.2'"), {"x = 10."});
  check_status(search(", domain='x^2 < -1'"), Status::inconclusive, {"no state was found"});
  // This one is positive only below zero, which the equation does not cross unless noise carries it.
  const auto across = [](const std::string& diffusion, const std::string& domain) {
    return verdict_of(plain_claim("-x - x^2", diffusion, "V='x^2', offset=1" + domain))["search"];
  };
  check_status(across("0.1*x", ""), Status::holds);
  check_violated(across("0.1", ""), {"x = -"});
  check_violated(across("0.1*x", ", domain='all'"), {"x = -"});
}

TEST_CASE("a failure at a state that no run reaches is a note") {
  // The cached gradient is right on every run.
  const std::string text =
      "[problem]\nQ=[[1, 0], [0, 0.5]]\nx0=[3, 4]\n[run]\nmethods=['m']\n[method.m]\nstate={g='grad(x0)'}\n"
      "update=['x = x - g/L', 'g = G(x)']\nenergy='gap(x)'\n";
  const Outcome outcome = verified(text);
  CHECK(outcome.status() == done);
  check_mentions(outcome.experiment.notes.at(0), {"invariant", "g1 = "});
  check_violated(verdict_of(text + "domain='all'")["search"], {"g1 = "});
}

TEST_CASE("a claim says what it gives") {
  // V = 25 at first, and contracts by 0.95^2 at most; the gap is at most V/2.
  const double bound = 25 * std::pow(0.9025, 10);
  check_mentions(verdict_of(slow_descent + "energy='norm(x - optimum)^2'\nrate='0.0975/dt'").follows,
                 {fmt::format("V <= {:.3g}", bound), fmt::format("gap(x) <= {:.3g}", bound / 2)});
  check_mentions(verdict_of(slow_descent + "energy='tanh(gap(x))'").follows, {"no bound on the gap"});
  check_mentions(verdict_of(plain_claim("-x", "1", "V='x^2', rate=2, offset=1")).follows, {"second moment"});
  check_mentions(verdict_of(plain_claim("-x", "0", "V='x^2/(1 + x^2)'")).follows, {"no moment"});
  check_status(verdict_of(slow_descent + "energy='gap(x) - 5'")["positivity"], Status::holds,
               {"least value found is -5"});
  check_violated(verdict_of(slow_descent + "energy='log(gap(x))'")["positivity"], {"not bounded below"});
}

TEST_CASE("what follows allows for the domain, and for terms that change within a step") {
  const auto follows = [](const std::string& claim, const Settings& settings = {}) {
    return verdict_of(plain_claim("-x", "0", claim), settings).follows;
  };
  check_mentions(follows("V='x^2', rate='if(t > 0.5, 2, 9)', domain='t > 0.5'"), {"only for as long"});
  check_mentions(follows("V='x^2', offset='1000*exp(-1000*t)'"), {"V <= 2 at"});
  check_mentions(follows("V='x^2', offset=5", {"run.t1=5"}), {"V <= 26 at", "second moment"});
  CHECK(follows("V='x^2', rate=3").empty());
  // V stays at 1 along a parabola, and falls without end along a line.
  const std::string plane = "[sde]\nstate=['x', 'y']\nx0=[1, 1]\n[run]\nt1=1\nsteps=50";
  check_mentions(verdict_of(plane, {"sde.drift=['1', '2*x']", "sde.lyapunov.V='(y - x^2)^2 + 1'"}).follows,
                 {"no moment"});
  check_violated(
      verdict_of(plane, {"sde.drift=['-1', '-2']", "sde.lyapunov.V='(2*x - y)^2 + x'"})["positivity"]);
  check_status(verdict_of(plane, {"sde.drift=['1', '2']",
                                  "sde.lyapunov.V='(2*x - y)^2 + (x - 1e4)^2 - 1e8'"})["positivity"],
               Status::holds);
  // The equation ends at 0 and 1, and V with it.
  check_status(verdict_of(plain_claim("2 - 4*x", "sqrt(x*(1 - x))/9", "V='x*(1 - x)', offset=2"),
                          {"sde.x0=[0.5]"})["positivity"],
               Status::holds);
}

TEST_CASE("a kink of V refutes a claim only if it is convex and the noise crosses it") {
  const auto search = [](const std::string& diffusion, const std::string& energy) {
    return verdict_of(
        plain_claim("-x", diffusion, fmt::format("V='{}', offset=10, domain='all'", energy)))["search"];
  };
  for (const char* energy : {"abs(x)", "sqrt(x^2)", "max(x - 30, 0)", "max(x^2, 2)"})
    check_violated(search("0.1", energy), {"convex kink"});
  for (const char* energy : {"min(x^2, 4)", "max(x, 0)^2", "sqrt(0.01 + x^2)"})
    check_status(search("0.1", energy), Status::holds);
  check_status(search("0.1*x", "abs(x)"), Status::holds);
}

TEST_CASE("late steps are searched, however long ago a run would have converged") {
  const auto verdict = [](const std::string& step, const std::string& claim) {
    return verdict_of(slow_descent + "energy='gap(x)'\n" + claim,
                      {fmt::format("method.m.update=['x = x - {}*G(x)']", step)});
  };
  check_violated(verdict("(1 + k/2e5)", "")["search"], {"only about the times run"});
  check_status(verdict("(1 + k/2e5)", "domain='k < 1.9e5'")["search"], Status::holds);
  // The first step removes the only direction in which the later ones are too long.
  check_status(verdict("if(k < 2, 1, 3)", "")["search"], Status::holds);
}

TEST_CASE("a failure on one step, or on a longer run of a method with memory, is found") {
  const std::string open =
      "[problem]\nQ=[[1, 0], [0, 0.1]]\nx0=[1, 2]\n[run]\nmethods=['m']\n[method.m]\nenergy='gap(x)'\n";
  check_violated(verdict_of(open + "update=['x = x - if(k == 2000, 3, 0.001)*G(x)']")["search"],
                 {"step 1999"});
  CHECK(verdict_of(open + "state={w=1e-3}\nupdate=['w = 1.005*w', 'x = x - w*G(x)']").status() ==
        Status::violated);
}

TEST_CASE("true claims that read x0, or whose terms cancel, are not refuted") {
  check_all_hold(verified(slow_descent + "energy='k*gap(x)'\noffset='L/2*norm(x0 - optimum)^2/dt'"));
  const Verdict harmonic = verdict_of(
      "[sde]\nstate=['x', 'y', 'z']\nx0=[1, 1, 1]\ndrift=[0, 0, 0]\ndiffusion=[1, 1, 1]\n"
      "lyapunov={V='1/sqrt(x^2 + y^2 + z^2)'}\n[run]\nt1=0.1\nsteps=20");
  for (const char* check : {"decay", "search"}) check_status(harmonic[check], Status::holds);
  check_all_hold(verified(
      "[problem]\nobjective='logistic'\nsynthetic={n=40, d=3, "
      "seed=1}\nridge=0.001\n[run]\nmethods=['m']\n[method.m]\n"
      "update=['g = G(x)', 'x = x - if(norm(g) > 0, gap(x)/dot(g, g), 0)*g']\nenergy='norm(x - optimum)^2'"));
}

TEST_CASE("a line search is not refuted by the rounding of the values that it compares") {
  const Outcome outcome = verified(R"toml([problem]
synthetic = {n = 80, d = 5, seed = 2}
[run]
methods = ['m']
[method.m]
state = {h = 1}
update = ['g = G(x)', 'ok = objective(x - h*g) <= objective(x) - h/2*dot(g, g)', 'x = if(ok, x - h*g, x)', 'h = if(ok, 2*h, h/2)']
energy = 'gap(x)')toml");
  check_all_hold(outcome);
}

TEST_CASE("a violation above the resolution of a mean is caught along the run") {
  const auto decay = [](double shortfall) {
    return verdict_of(
        "[problem]\nQ=[[1, 0], [0, 1]]\nx0=[1, 1]\n[noise]\nsigma=1\n[run]\nmethods=['m']\n[method.m]\n"
        "update=['x = x - 0.1*G(x)']\nenergy='norm(x - optimum)^2'\nrate='0.19/dt'\n" +
        fmt::format("offset='{}/dt'", 0.02 - shortfall))["decay"];
  };
  const Check tight = decay(0);
  check_status(tight, Status::holds);
  CHECK(tight.resolution < 0.002);
  check_violated(decay(2 * tight.resolution), {"sampling error"});
}

TEST_CASE("a run begins at the state and step that claim.start gives") {
  const std::string text = slow_descent + "energy='k*gap(x)'\n[claim]\nstart={step=40, state={x=[2, 0]}}";
  const Outcome outcome = verified(text);
  CHECK(outcome.results.methods[0].at(0, "V").mean == doctest::Approx(80));
  CHECK(last(outcome, "V").mean == doctest::Approx(50 * 2 * std::pow(0.81, 10)));
  check_mentions(simulate(text).experiment.notes.at(0), {"claim.start", "only verify"});
  for (const auto& [setting, words] :
       std::map<std::string, std::string>{{"claim.start.step=1.5", "claim.start.step"},
                                          {"claim.start.state.x=[1]", "claim.start.state.x"},
                                          {"claim.start.state.z=1", "claim.start.state.z"},
                                          {"claim.start.noise=[1, 1]", "Gaussian noise"},
                                          {"claim.domain='x > 0'", "belong to an energy"},
                                          {"method.m.domain='x +'", "method.m.domain"}})
    check_mentions(refusal(text, {setting}, Command::verify), {words});
}

}  // namespace mirrorflow::testing
