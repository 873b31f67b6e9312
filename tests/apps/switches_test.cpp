#include "verdict_support.hpp"

#include <random>

namespace mirrorflow::testing {
namespace {

std::string switching_sde(const std::string& drift, const std::string& diffusion,
                          const std::string& more = "") {
  return fmt::format("[sde]\nstate=['x']\nx0=[0]\ndrift=['{}']\ndiffusion=['{}']\n{}\n[run]\nt1=1\n", drift,
                     diffusion, more);
}

}  // namespace

TEST_CASE("no step jumps over a condition on t") {
  std::mt19937 random(4);
  std::uniform_real_distribution<double> uniform(0.1, 0.8);
  for (int trial = 0; trial < 12; ++trial) {
    // Some begin on a step of the grid.
    const double from = trial % 3 == 0 ? 0.1 * (1 + trial % 7) : uniform(random);
    const double width = std::pow(10.0, -1 - trial % 6);
    const std::string pulse = fmt::format("if({} <= t < {}, {}, 0)", from, from + width, 1 / width);
    INFO(pulse);
    const Outcome outcome =
        simulate(switching_sde(pulse, "0"), {methods(integrator_names()), "run.steps=10"});
    for (const MethodResults& method : outcome.results.methods) {
      if (method.name != "tamed-euler")
        CHECK_MESSAGE(std::abs(method.last("x").mean - 1) < 1e-7, method.name);
    }
    CHECK(last(simulate(switching_sde(pulse, "0")), "x").mean == doctest::Approx(1).epsilon(1e-7));
  }
}

TEST_CASE("the pieces of a step share its Brownian path") {
  const std::string text =
      "[sde]\nstate=['w','early','late','area']\nx0=[0,0,0,0]\ndrift=[0,0,0,'w']\n"
      "diffusion=[[1],['t < 0.33'],['t >= 0.33'],[0]]\n[run]\nt1=1\nsteps=4\npaths=4000\nsave_at=[0.4,1]\n"
      "methods=['srk','euler-maruyama']\n[method.euler-maruyama]\nsubsteps=8";
  const Outcome cut = simulate(text);
  const Outcome whole = simulate(text, {"sde.diffusion=[[1],[1],[0],[0]]"});
  for (const MethodResults& method : cut.results.methods) {
    CHECK(mismatch(kept(method, "early") + kept(method, "late"), kept(whole.results.methods[0], "w")) <
          1e-12);
    CHECK(mismatch(kept(method, "early"), kept(cut.results.methods[0], "early")) < 1e-12);
    CHECK(std::abs(std::pow(method.last("early").deviation(), 2) / 0.33 - 1) < 4 * std::sqrt(2.0 / 4000));
  }
  // srk integrates the path exactly, if the pieces have the right areas.
  CHECK(mismatch(kept(cut.results.methods[0], "area"), kept(whole.results.methods[0], "area")) < 1e-12);
  check_mentions(refusal(switching_sde("0", "if(abs(t - 0.5) < 1e-9, 1e4, 0)")), {"window", "run.dt"});
}

TEST_CASE("a claim is tested inside a window in t, and may not jump") {
  const auto verdict = [](const std::string& claim) {
    return verified(switching_sde("1 - x", "0", "lyapunov={" + claim + "}")).verdicts.at("reference");
  };
  CHECK(verdict("V='x^2', offset='if(0.50001 < t < 0.50002, 0.6, 1)'").status() == Status::holds);
  CHECK(verdict("V='x^2', offset='if(0.50001 < t < 0.50002, 0, 1)'")["decay"].status == Status::violated);
  CHECK(verdict("V='if(t < 0.5, 1, 1.5 - t)*(1 - x)^2', domain='t < 1'").status() == Status::holds);
  CHECK(verdict("V='if(t < 0.5, 0, t - 0.5)*x', offset=2, domain='t < 1 and 0 <= x < 1'").status() ==
        Status::holds);
  for (const char* energy :
       {"if(t < 0.5, 1, 1.001)*x", "if(0.3003 < t < 0.3004, 2, 1)*x", "if(x < 0.1, 2, 1)*x"})
    check_mentions(refusal(switching_sde("1 - x", "0.1", fmt::format("lyapunov={{V='{}'}}", energy)), {},
                           Command::verify),
                   {"LV would miss"});
}

TEST_CASE("a flow takes conditions on t, if A and s stay continuous") {
  check_all_hold(verified(small_quadratic,
                          {"flow.s='if(t < 20, 1, t/20)'", "flow.A='if(t < 5, t^2, 5*t^1.5/sqrt(5))'"}));
  check_mentions(refusal(small_quadratic, {"flow.s='if(t < 20, 1, t)'"}), {"s jumps at t = 20"});
  check_mentions(refusal(small_quadratic, {"flow.A='t^2 + (t > 20)'"}), {"A jumps at t = 20"});
  const auto shrinkage = [](const std::string& sigma) {
    return read_experiment({.text = small_quadratic, .overrides = {"noise.sigma=" + sigma}}, Command::verify)
        .resolved.flow.s.spelling();
  };
  CHECK(shrinkage("'if(t > 5, 0.5, 0)'") == shrinkage("0.5"));
}

TEST_CASE("a drift and an observable may have conditions on the state" * long_run) {
  // Its stationary law has the density exp(-2 |x|).
  const Outcome outcome =
      simulate(switching_sde("if(x > 0, -1, 1)", "1", "observe={size='abs(x)', far='x > 0.5'}"),
               {"run.t1=15", "run.paths=4000"});
  check_mean(last(outcome, "size"), 0.5);
  check_mean(last(outcome, "far"), std::exp(-1) / 2);
  CHECK(outcome.step_error(outcome.results.methods[0], "far") != 0);
}

TEST_CASE("a narrow band of a state is not crossed unseen" * long_run) {
  // Crossing the band takes 0.1 and not 0.0001.
  const std::string slow_band = switching_sde("if(abs(x - 0.50055) < 5e-5, 0.001, 1)", "0");
  CHECK(last(simulate(slow_band, {methods({"reference"})}), "x").mean ==
        doctest::Approx(0.9001).epsilon(0.006).scale(0));
  const std::string counter =
      "[sde]\nstate=['x','z']\nx0=[0,0]\ndrift=[1,'if(0.3003 < x < 0.3014, 1/0.0011, 0)']\n"
      "[run]\nt1=1";
  CHECK(std::abs(last(simulate(counter), "z").mean - 1) < 0.005);
  check_mentions(refusal(switching_sde("if(abs(x - 0.50055) < 5e-9, 1e-7, 1)", "0")), {"so close together"});
}

TEST_CASE("where a condition on the state hides the step error, no step is chosen and none is claimed") {
  const std::string absorbed = switching_sde("0", "if(x < 1, 1, 0)");
  const std::string clipped =
      switching_sde("0.1 - x", "sqrt(x)", "nonnegative=['x']\nobserve={at_zero='x == 0'}");
  const std::string sliding =
      switching_sde("if(x > 0.3, -1, 1)", "0", "observe={near='abs(x - 0.3) < 1e-4'}");
  const std::string region = switching_sde("1 + 100*((x - 0.555)^2 + (t - 0.555)^2 < 1e-8)", "0");
  for (const std::string& text : {absorbed, clipped, sliding, region}) {
    check_mentions(refusal(text), {"no step can be chosen", "substeps"});
    const Outcome outcome = simulate(text, {"run.steps=100"});
    CHECK(std::isnan(outcome.step_error(outcome.results.methods[0], "x")));
    check_mentions(outcome.experiment.notes.back(), {"step error is not known"});
  }
  check_mentions(refusal(absorbed, {"run.steps=100", methods({"srk"})}), {"condition on the state"});
  check_mentions(refusal(absorbed, {"sde.calculus=stratonovich"}), {"no Stratonovich correction"});
}

}  // namespace mirrorflow::testing
