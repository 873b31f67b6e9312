// Verdicts blame the right party: not rounding, not our own numerics, and not what is saved.

#include "verdict_support.hpp"
#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>

namespace mirrorflow::testing {
namespace {

std::string scalar_problem(const std::string& f, double start) {
  return fmt::format("[problem]\nf='{}'\nvariables=['u']\nx0=[{}]\n", f, start);
}

std::string typed_method(const std::string& update, const std::string& more) {
  return fmt::format("[run]\nmethods=['m']\n[method.m]\nupdate=[{}]\n{}\n", update, more);
}

std::string scalar_sde(const std::string& drift, const std::string& diffusion, const std::string& claim) {
  return fmt::format(
      "[sde]\nstate=['x']\nx0=[1]\ndrift=['{}']\ndiffusion=['{}']\nlyapunov={{{}}}\n[run]\nt1=1\n", drift,
      diffusion, claim);
}

Check only(const Outcome& outcome, const std::string& check) {
  REQUIRE(outcome.verdicts.size() == 1);
  return outcome.verdicts.begin()->second[check];
}

ResolvedFlow flow_of(const Settings& settings) {
  return read_experiment({.text = small_quadratic, .overrides = settings}, Command::verify)
      .model.flow.value();
}

/// A scheme from a function.
struct ByHand final : Scheme {
  explicit ByHand(std::function<void(SchemeStep&)> moves) : rule(std::move(moves)) {}
  void advance(SchemeStep& step) const override { rule(step); }
  std::function<void(SchemeStep&)> rule;
};

const std::string two_scales = "[problem]\nQ=[[1, 0], [0, 0.1]]\nx0=[1, 1]\n";
const std::string descent = "'x = x - G(x)/L'";

}  // namespace

TEST_CASE("rounding has a floor at an optimum of zero") {
  const Settings schemes{methods({"implicit", "hybrid", "three-sequence", "averaged"})};
  for (const std::string& problem :
       {std::string("[problem]\nQ=[[1]]\nx0=[1]"), std::string("[problem]\nQ=[[1, 0], [0, 0.5]]\nx0=[1, 1]"),
        scalar_problem("log(cosh(u))", 2), scalar_problem("exp(u) - 1 - u", 2),
        scalar_problem("exp(u) - 1 - u", 1e-3), scalar_problem("(1e4 + cosh(u)) - 1e4", 1)}) {
    INFO(problem);
    check_all_hold(verified(problem, schemes));
    check_all_hold(verified(problem, {methods({"reference"}), "run.steps=100"}));
  }
}

TEST_CASE("users' energies have the floor too, with the optimum's own error") {
  const std::string contraction = "energy='norm(x - optimum)^2'\nrate='0.1/dt'\ndomain='norm(x) <= 1.5'";
  check_all_hold(verified(scalar_problem("exp(u) - 1 - u", 1) + typed_method(descent, contraction)));
  check_all_hold(verified(scalar_problem("log(cosh(u))", 1) +
                          typed_method(descent, "energy='gap(x)'\nrate='0.1/dt'\ndomain='norm(x) <= 1'")));
  check_all_hold(verified(two_scales + "optimum=[1e-7, 0]\n" + typed_method(descent, contraction)));
  check_all_hold(verified(scalar_sde("1 - exp(x)", "0", "V='x^2', rate=1, domain='x > -1'"),
                          {"run.t1=60", "run.steps=300"}));
  check_all_hold(verified(scalar_sde("-x", "0", "V='x^2', rate=2"), {"run.t1=400", "run.steps=300"}));
  check_all_hold(verified("[problem]\nQ=[[1]]\nx0=[1]\n" +
                          typed_method("'x = 0.6*x'", "energy='2^k*dot(x, x)'\nrate='0.28/dt'")));
}

TEST_CASE("the floors hide no false claim") {
  const std::string far = scalar_problem("sqrt(1 + u^2)", 100) + "L=1\noptimum=[0]\n";
  const auto potential = [](double weight) {
    return typed_method(descent, fmt::format("energy='{}*k*gap(x) + L/2*norm(x - optimum)^2'", weight));
  };
  check_all_hold(verified(far + potential(1)));
  check_violated(only(verified(far + potential(1.05)), "decay"), {"(step 1)"});
  // The step contracts by 0.81, and that shows only once the fast component has died, at 1e-10 of the start.
  const std::string late = "[problem]\nQ=[[0.5, 0], [0, 0.1]]\nx0=[1, 1e-10]\nL=1\n";
  check_all_hold(verified(late + typed_method(descent, "energy='norm(x - optimum)^2'\nrate='0.19/dt'")));
  check_violated(
      only(verified(late + typed_method(descent, "energy='norm(x - optimum)^2'\nrate='0.21/dt'")), "decay"));
  check_violated(only(verified(scalar_sde("-x", "0.5*x", "V='x^2', rate=2"),
                               {"run.steps=20", "run.paths=16", "method.reference.substeps=1"}),
                      "decay"),
                 {"x = 1"});
  const std::string noisy = two_scales + "[noise]\nsigma=1\n";
  check_violated(
      only(verified(noisy + typed_method("'x = x - 0.1*G(x)'", "energy='norm(x)^2'\nrate='0.19/dt'"),
                    {"run.steps=100"}),
           "decay"),
      {"the mean of V rose"});
  check_violated(only(verified(scalar_problem("u^2/2 + 1e-4*cos(200*u)", 1e-2) + "optimum=[0.0125615]\n",
                               {methods({"hybrid"}), "problem.x0=[-0.01]", "problem.L=5",
                                "problem.optimum=[0.0123728]"}),
                      "decay"),
                 {"not convex"});
}

TEST_CASE("the ledger of a flow that asks at w closes on objectives that are not quadratic") {
  for (const std::string flow : {"mirror", "mertikopoulos-staudigl"}) {
    for (const std::string& problem :
         {std::string("[problem]\nsynthetic={n=40,d=5}\nobjective='logistic'\nridge=0.1"),
          scalar_problem("exp(u) - 2*u", 2)}) {
      INFO(flow, problem);
      check_all_hold(verified(problem, {"flow.name=" + flow, "run.steps=150"}));
    }
  }
}

TEST_CASE("paths that an integrator loses are not the claim's fault") {
  const Settings coarse{"run.steps=100", "run.paths=128", methods({"euler-maruyama"}),
                        "method.euler-maruyama.substeps=1"};
  const Outcome lost =
      verified(scalar_sde("x*(1 + x)", "x^2", "V='sqrt(x) - 1 - 0.5*log(x)', offset=5"), coarse);
  REQUIRE(lost.results.methods[0].failed_paths() > 0);
  CHECK(lost.status() == inconclusive);
  check_status(only(lost, "paths"), Status::inconclusive, {"The integrator lost them"});
  check_status(only(lost, "bound"), Status::inconclusive, {"leave some out"});
  // An equation that does explode breaks its claim on the way.
  check_violated(only(verified(scalar_sde("x^3", "0.1", "V='x^2', offset=5"), coarse), "decay"));
}

TEST_CASE("a state that only the integrator reaches is no counter-example") {
  const Settings coarse{"run.steps=4", "run.paths=64", methods({"euler-maruyama"}),
                        "method.euler-maruyama.substeps=1"};
  // LV = -V/2 - V/2 is under -V/2 where x is positive, as it always is.
  const Outcome jumped =
      verified(scalar_sde("-x", "2*x", "V='x', rate=0.5"), coarse + Settings{"run.keep_paths=64"});
  const auto went_negative = [](const Matrix& path) { return path.row(0).minCoeff() < 0; };
  REQUIRE(std::ranges::any_of(jumped.results.methods[0].kept, went_negative));
  check_status(only(jumped, "decay"), Status::holds);
  // A variance that full truncation holds at zero for a while, where its entropy has no value.
  const Outcome held =
      verified(scalar_sde("2*(1 - x)", "1.9*sqrt(x)", "V='x - log(x)', rate=1, offset=4.5"),
               coarse + Settings{"sde.nonnegative=['x']", "run.steps=50", "run.keep_paths=64"});
  const auto met_zero = [](const Matrix& path) { return path.row(0).minCoeff() == 0; };
  REQUIRE(std::ranges::any_of(held.results.methods[0].kept, met_zero));
  check_all_hold(held);
  // These do cross zero, by noise and by drift.
  check_violated(only(verified(scalar_sde("-x", "2 + sin(x)", "V='x', rate=0.5"), coarse), "decay"),
                 {"x = -"});
  check_violated(only(verified(scalar_sde("-3", "x", "V='-min(x, 0)^3'"), coarse), "decay"), {"x = -"});
}

TEST_CASE("an unstable integrator refutes no exponent, and a method that diverges is violated") {
  // The equation is not quite linear, or its exact moments would decide.
  const std::string flow =
      two_scales + "[sde]\nstate=['x']\nx0=['x0']\ndrift=['-grad(x) - 1e-6*tanh(x)']\n[claim]\nexponent=-1\n";
  const Settings euler{methods({"euler-maruyama"}), "method.euler-maruyama.substeps=1", "run.steps=100"};
  check_status(only(verified(flow, euler + Settings{"run.dt=2.1"}), "exponent"), Status::inconclusive,
               {"twice the substeps"});
  check_violated(
      only(verified(flow, euler + Settings{"run.t0=1", "run.dt=0.2", "sde.drift=['-x/t/10 - 1e-6*tanh(x)']"}),
           "exponent"));
  check_violated(
      only(verified(two_scales + typed_method("'x = x - 9*G(x)'", "[claim]\nexponent=-1")), "paths"),
      {"The method itself diverges"});
  // Steps a little too long for the whole run, so that the gap explodes and yet stays finite.
  check_violated(only(verified(two_scales, {"flow.name=mirror", methods({"hybrid"}), "flow.s=1", "run.dt=2.1",
                                            "run.steps=200"}),
                      "convergence"),
                 {"the method diverges"});
}

TEST_CASE("the implicit scheme solves for one row of raw data at a time") {
  // Columns like a population, an age and a score, so that one row's loss is nearly a kink.
  constexpr Index rows = 200;
  const Tile draws = normal_tile(4, rows, 1);
  Matrix features = draws.topRows(3);
  features.row(0) = 40 * (2 * draws.row(0)).exp();
  features.row(1) = 45 + 15 * draws.row(1);
  const Vector votes = (draws.row(2) + draws.row(3) > 0).cast<double>();
  const Problem problem(logistic({dense_data(features), votes}, 0), euclidean());
  const ResolvedFlow setup = resolve_flow(problem, {.noise = {.batch = 1}, .steps = 150});
  const Verification outcome = verify({.entries = {{"implicit", discretize(setup.flow, implicit_scheme())}},
                                       .grid = setup.grid,
                                       .saves = saves_every(setup.grid, 150),
                                       .paths = 16});
  CHECK(outcome.results.methods[0].failed_paths() == 0);
  CHECK(outcome.results.methods[0].largest_residual < 1e-9);
  for (const char* name : {"balance", "decay"})
    check_status(outcome.verdicts.at("implicit")[name], Status::holds);
}

TEST_CASE("the implicit scheme stops at the rounding that cancels inside a gradient") {
  for (const double start : {1.0, 1e-9, 0.0}) {
    const Outcome outcome = simulate(scalar_problem("exp(u) - 1 - u", start) + "[noise]\nsigma=1e-14",
                                     {methods({"implicit"}), "run.paths=8", "run.steps=100", "flow.s=1"});
    CHECK_MESSAGE(outcome.results.methods[0].failed_paths() == 0, start);
    CHECK(std::abs(last(outcome, "gap").mean) < 1e-14);
  }
}

TEST_CASE("an implicit solve that fails is inconclusive") {
  // The first query points lie beyond where f has a value.
  const Outcome outcome =
      verified(scalar_problem("u^2/2 + 0*u + 1e-9*u*log(u + 0.1)", 1) + "L=1\n[noise]\nsigma=30",
               {methods({"implicit"}), "run.paths=16", "run.steps=3", "flow.s=1"});
  REQUIRE(outcome.results.methods[0].failed_paths() > 0);
  check_status(only(outcome, "paths"), Status::inconclusive, {"implicit solve", "The solver lost them"});
  CHECK(outcome.status() == inconclusive);
}

TEST_CASE("an L that we only estimated breaks no claim") {
  // Noise carries the paths to where the curvature is above that between the start and the optimum.
  const std::string steep =
      scalar_problem("u^2/2 + 3*(sqrt(1 + max(u - 0.2, 0)^2) - 1)", -0.1) + "[noise]\nsigma=3";
  const Settings run{methods({"averaged"}), "flow.s=0.3", "run.dt=0.2", "run.steps=50", "run.paths=16"};
  check_status(only(verified(steep, run), "decay"), Status::inconclusive, {"only an estimate", "problem.L"});
  check_violated(only(verified(steep, run + Settings{"problem.L=1.1"}), "decay"), {"L may be too small"});
  check_status(only(verified(steep, run + Settings{"problem.L=4", "flow.s=1"}), "decay"), Status::holds);
}

TEST_CASE("a gap that stalls has not converged") {
  for (const double counter : {4e9, 1.7e12}) {
    constexpr Index rows = 30;
    Matrix features = Matrix::Ones(2, rows);
    features.row(0) = Vector::LinSpaced(rows, counter, counter * (1 + 1.4e-6));
    const Vector readings = Vector::LinSpaced(rows, 1041, 1097);
    const ResolvedFlow setup = resolve_flow(
        Problem(least_squares({dense_data(features), readings}, 0), euclidean()), {.steps = 200});
    const Verification outcome = verify({.entries = {{"hybrid", discretize(setup.flow, hybrid_scheme())},
                                                     {"flow", integrate(setup.flow, error_controlled())}},
                                         .grid = setup.grid,
                                         .saves = saves_every(setup.grid, 100)});
    for (const auto& entry : outcome.verdicts) {
      INFO(counter, " ", entry.first);
      if (entry.first == "hybrid")
        check_mentions(entry.second["convergence"].detail, {"badly conditioned", "standardize"});
      check_status(entry.second["convergence"], Status::inconclusive);
    }
  }
}

TEST_CASE("a point that leaves the set is violated") {
  const std::string potential = "energy='k*gap(x)/L + norm(x - optimum)^2/2'";
  for (const auto& [name, settings] : geometry_settings) {
    INFO(name);
    if (name == "euclidean") continue;
    const Settings run = settings + Settings{"run.steps=50"};
    for (const std::string& claim : {potential, std::string("[claim]\nexponent=-1")})
      check_violated(only(verified(small_quadratic + typed_method(descent, claim), run), "paths"),
                     {"left the set"});
    check_violated(
        only(verified(small_quadratic +
                          "[sde]\nstate=['x']\nx0=['x0']\ndrift=['-grad(x)']\n[claim]\nenergy='gap(x)'",
                      run + Settings{"run.t1=10"}),
             "paths"),
        {"left the set"});
    check_all_hold(
        verified(small_quadratic + typed_method("'x = mirror(dual(x) - G(x)/L)'", "energy='gap(x)'"), run));
  }
}

TEST_CASE("a turn that no substep resolves is not a wrong ledger") {
  // w reaches its corner within a thousandth of the first step.
  const Outcome outcome =
      verified("[problem]\nQ=[[0.002]]\nb=[5]\ngeometry='box'\nlower=-1\nupper=1\nx0=[-0.4]",
               {"flow.name=mirror", methods({"reference"}), "run.steps=3"});
  CHECK_MESSAGE(only(outcome, "balance").status != Status::violated, only(outcome, "balance").detail);
}

TEST_CASE("the balance's reruns are bounded by counted work") {
  const ResolvedFlow setup = flow_of({"noise.sigma=1e-9", "run.steps=1"});
  const auto reruns = [&](int level, Index paths) {
    int stages = 0;
    // The runs themselves are made small, so only the counting sees their size.
    const Runner runner = [&](Plan plan, const std::string&) {
      ++stages;
      plan.entries[0].level = 0;
      plan.paths = 16;
      Results results = run(plan);
      for (Moments& moments : results.methods[0].inspected.moments)
        moments.count = static_cast<double>(paths);
      return results;
    };
    verify({.entries = {{"euler", integrate(setup.flow, euler_maruyama()), level}},
            .grid = setup.grid,
            .saves = saves_every(setup.grid, 1),
            .paths = paths},
           {}, runner);
    return stages - 1;
  };
  CHECK(reruns(0, 16) == 4);
  CHECK(reruns(14, 1000) == 1);
}

TEST_CASE("saved times neither hide a violation nor cost the checks anything") {
  const std::string plain =
      "[problem]\nsynthetic={n=30,d=5,seed=1}\n[noise]\nsigma=1\n[run]\npaths=32\nsteps=200";
  const Settings claim{methods({"hybrid"}), "claim.energy='(t - 20)^2'"};
  const Outcome few = verified(plain, claim + Settings{"run.save_steps=[0, 10, 20]"});
  CHECK(few.status() == violated);
  CHECK(verdicts_text(few) == verdicts_text(verified(plain, claim)));

  const std::string sde = scalar_sde("x - x^3", "0.7", "V='x^2', rate=1, offset=1.615");
  const Settings run{methods({"heun", "euler-maruyama"}), "method.heun.substeps=1",
                     "method.euler-maruyama.substeps=4", "run.steps=50", "run.paths=16"};
  const Outcome between = verified(sde, run + Settings{"run.save_at=[0.0123, 0.5, 0.777, 1]"});
  check_all_hold(between);
  CHECK(between.results.saves.size() == 4);
  CHECK(last(between, "V").mean == last(verified(sde, run), "V").mean);
  CHECK(between.results.methods[0].groups.empty());
  CHECK(!between.results.methods[0].has("_slack"));
}

TEST_CASE("a plan counts the memory of its results") {
  const ResolvedFlow setup = flow_of({"noise.sigma=1", "run.steps=2000"});
  const Plan plan{.entries = {{"hybrid", discretize(setup.flow, hybrid_scheme())}},
                  .grid = setup.grid,
                  .saves = saves_every(setup.grid, 1),
                  .paths = 16,
                  .keep_paths = 8};
  const Runner runner = [](const Plan& full, const std::string&) {
    Ensemble ensemble(full);
    while (!ensemble.done()) ensemble.merge(ensemble.run_round());
    const MethodResults held = ensemble.position().merged[0];
    const auto numbers =
        static_cast<double>(3 * std::ssize(held.moments) + held.samples.size() + 8 * held.kept[0].size());
    CHECK(full.result_memory() > 3 * numbers);
    CHECK(full.result_memory() < 10 * numbers);
    return ensemble.finish();
  };
  verify(plan, {}, runner);
}

TEST_CASE("claims name methods of the plan, and unsettled means decide nothing") {
  const ResolvedFlow setup = flow_of({"noise.sigma=1", "run.steps=20"});
  const Plan plan{.entries = {{"heun", integrate(setup.flow, heun()), 2}},
                  .grid = setup.grid,
                  .saves = saves_every(setup.grid, 10),
                  .paths = 16};
  check_mentions(refusal_of([&] { verify(plan, {.energies = {{"huen", {}}}}); }), {"\"huen\"", "heun"});
  const Verification unsettled = verify(plan, {.exponent = -9, .unsettled = {"heun"}});
  for (const char* name : {"balance", "decay", "bound", "convergence"})
    check_status(unsettled.verdicts.at("heun")[name], Status::inconclusive, {"did not settle"});
  check_violated(unsettled.verdicts.at("heun")["exponent"], {"exact mean"});
}

TEST_CASE("a scheme may write to its state between its moves") {
  using Rule = std::function<void(SchemeStep&)>;
  const auto shrink = [](SchemeStep& step) { step.x = 0.9 * step.x + 0.1 / 3; };
  const auto plain_mix = [](SchemeStep& step) { step.x += step.weights.theta * (step.w - step.x); };
  // Each pair is one method: with the moves that have short cuts, and without.
  const std::vector<std::pair<Rule, Rule>> pairs{
      {[&](SchemeStep& s) { s.ask_at_mix(), s.mix_point(), shrink(s), s.dual_step(); },
       [&](SchemeStep& s) { s.ask_at_mix(), plain_mix(s), shrink(s), s.dual_step(); }},
      {[&](SchemeStep& s) { s.mix_point_and_ask(), shrink(s), s.dual_step(); },
       [&](SchemeStep& s) { s.ask_at_mix(), plain_mix(s), shrink(s), s.dual_step(); }},
      {[&](SchemeStep& s) { s.ask_at_mix(), shrink(s), s.mix_point(), s.dual_step(); },
       [&](SchemeStep& s) { s.ask_at_mix(), shrink(s), plain_mix(s), s.dual_step(); }},
      {[&](SchemeStep& s) { s.ask_at_mix(), s.dual_target(s.y), s.mix_point(); },
       [&](SchemeStep& s) { s.ask_at_mix(), s.dual_step(), plain_mix(s); }},
      {[&](SchemeStep& s) { s.mix_point_and_ask(), s.dual_target(s.y); },
       [&](SchemeStep& s) { s.ask_at_mix(), plain_mix(s), s.dual_step(); }}};
  for (const Settings& problem :
       {Settings{"flow.name=accelerated-strong"}, geometry_settings.at("simplex")}) {
    const ResolvedFlow setup = flow_of(problem + Settings{"run.steps=20"});
    for (const auto& pair : pairs) {
      INFO(problem[0], " ", &pair - pairs.data());
      const Verification outcome =
          verify({.entries = {{"moves", discretize(setup.flow, std::make_shared<ByHand>(pair.first))},
                              {"plain", discretize(setup.flow, std::make_shared<ByHand>(pair.second))}},
                  .grid = setup.grid,
                  .saves = saves_every(setup.grid, 1),
                  .keep_paths = 1});
      CHECK(mismatch(outcome.results["moves"].kept[0], outcome.results["plain"].kept[0]) < 1e-11);
      check_status(outcome.verdicts.at("moves")["balance"], Status::holds);
    }
  }
}

}  // namespace mirrorflow::testing
