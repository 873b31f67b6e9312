#include "verdict_support.hpp"
#include <mirrorflow/apps/output/summary.hpp>
#include <mirrorflow/apps/report/report.hpp>

namespace mirrorflow::testing {
namespace {

/// The start lies in the basin of the higher of its two minima.
const std::string two_wells = "[problem]\nf='u^4 - 2*u^2 + 0.3*u + v^2'\nvariables=['u','v']\nx0=[0.2,1]\n";
const std::string tilted_plane = "[problem]\nf='u + 2*v'\nvariables=['u','v']\n";

}  // namespace

TEST_CASE("a problem without a known optimum runs, and reports its objective alone") {
  const std::string separable = "[problem]\nobjective='logistic'\nsynthetic={n=10,d=20}\n";
  const std::string saddle = "[problem]\nQ=[[1,0],[0,-0.01]]\nb=[1,0.1]\n";
  for (const std::string& problem : {two_wells, separable, saddle}) {
    INFO(problem);
    const Outcome outcome = job(Command::compare, problem,
                                {"run.steps=40", methods({"reference", "implicit", "hybrid", "three-sequence",
                                                          "averaged", "smd", "ac-sa", "sage"})});
    check_mentions(outcome.experiment.notes.at(0), {"no gap"});
    const Objective& f = outcome.experiment.problem->objective();
    for (const MethodResults& method : outcome.results.methods) {
      CHECK(!method.has("gap"));
      CHECK(!method.has("energy"));
      const Vector end = method.kept[0].rightCols(1).topRows(f.dimension());
      CHECK(method.last(Role::objective).mean == doctest::Approx(f.value_at(end)).epsilon(1e-13));
      CHECK(method.last(Role::objective).mean < method.at(0, Role::objective).mean);
    }
    check_mentions(summary_json(outcome, {}), {"\"optimal_value\": null"});
    CHECK(page_of(outcome).figures.at(0).name == "objective");
  }
}

TEST_CASE("a typed method needs neither an optimum nor an L") {
  const std::string own =
      tilted_plane + "[flow]\ns=1\n[run]\ndt=1\nsteps=10\nmethods=['own']\n[method.own]\n";
  CHECK(last(simulate(own + "update=['x = x - 0.1*G(x)']"), "objective").mean == doctest::Approx(-5));
  check_mentions(refusal(own + "update=['x = x - G(x)/L']"), {"problem.L"});
  check_mentions(refusal(own + "update=['x = x - 0.1*G(x)']", {methods({"smd"})}),
                 {"method.smd.step", "problem.L"});
  check_mentions(refusal(own + "update=['x = x - 0.1*G(x)']", {methods({"implicit"})}),
                 {"implicit", "problem.L"});
}

TEST_CASE("what needs the optimum is refused with the remedy") {
  const Settings short_run{"run.steps=20", methods({"hybrid"})};
  check_mentions(refusal(two_wells, short_run, Command::verify),
                 {"ledger", "objective(x)", "problem.optimum = ["});
  for (const char* setting : {"run.tune=true", "report.target_gaps=[0.1]", "claim.energy='gap(x)'",
                              "claim.energy='coupling(y)'", "claim.energy='norm(x - optimum)'"})
    check_mentions(refusal(two_wells, short_run + Settings{setting}), {"not convex", "problem.optimum"});
  check_mentions(refusal(two_wells, short_run + Settings{"claim.energy='objective(x)'", "claim.exponent=-1"},
                         Command::verify),
                 {"exponent", "problem.optimum"});
}

TEST_CASE("the objective is an energy of descent, convex or not") {
  const auto descent = [](const std::string& problem, double step) {
    return verified(
               problem +
               fmt::format("[method.own]\nupdate=['x = x - {}*grad(x)']\n[claim]\nenergy='objective(x)'\n"
                           "[run]\nmethods=['own']",
                           step))
        .verdicts.at("own")
        .status();
  };
  CHECK(descent(two_wells, 0.05) == Status::holds);
  CHECK(descent(two_wells, 0.4) == Status::violated);
  // Its terms cancel at the minimum, where the rounding must refute nothing.
  CHECK(descent("[problem]\nf='u^4 - 2.42*u^2 + 1.4641 + exp(v) - 1 - v'\nvariables=['u','v']\nx0=[0.2,1]\n",
                0.05) == Status::holds);

  const Outcome langevin = verified(
      two_wells +
      "[sde]\nstate=['x']\nx0=['x0']\ndrift=['-grad(x)']\n[claim]\nenergy='objective(x)'\n[run]\nt1=5");
  check_all_hold(langevin);
  CHECK(last(langevin, "V").mean == doctest::Approx(last(langevin, "objective").mean));
}

TEST_CASE("without an optimum, a large variable or a far start excuses no rise") {
  const auto status = [](const std::string& f, const std::string& start, const std::string& update) {
    return verified(
               fmt::format("[problem]\nf='{}'\nvariables=['u','v']\nx0={}\n[method.own]\nupdate=['x = {}']\n"
                           "energy='objective(x)'\n[run]\nmethods=['own']\nsteps=100",
                           f, start, update))
        .verdicts.at("own")
        .status();
  };
  for (const char* size : {"1", "1e4", "1e7", "1e10"}) {
    const std::string f = fmt::format("cos(u) + (v/{} - 1)^2", size);
    CHECK(status(f, fmt::format("[1.5,{}]", size), "x + 1e-6*G(x)") == Status::violated);
    CHECK(status(f, fmt::format("[1.5,{}]", size), "x - 0.9*G(x)") == Status::holds);
  }
  CHECK(status("exp(u) + exp(v)", "[30,30]", "if(k <= 30, x - 1, x + 1e-6)") == Status::violated);
}

TEST_CASE("a given optimum is improved where a stiff variable hides its error") {
  for (const char* stiffness : {"1e3", "1e6", "1e12"}) {
    const Outcome outcome = simulate(
        fmt::format("[problem]\nQ=[[{},0],[0,1]]\nx0=[1,1]\noptimum=[0,0.5]\n[run]\nsteps=2", stiffness),
        {methods({"smd"})});
    CHECK(outcome.experiment.problem->optimum().norm() < 1e-12);
    check_mentions(outcome.experiment.notes.at(0), {"problem.optimum is not the minimum", "entry 2"});
  }
  const std::string rounded = "[problem]\nQ=[[3,0],[0,1]]\nb=[1,0]\noptimum=[0.333,0]\n[run]\nsteps=2";
  CHECK(simulate(rounded).experiment.notes.empty());
}

TEST_CASE("a minimum at a kink may be given") {
  const auto problem = [](const std::string& f, const std::string& optimum) {
    return fmt::format(
        "[problem]\nf='{}'\nvariables=['u','v']\nx0=[3,2]\nL=2\noptimum={}\n"
        "[run]\nsteps=5\nmethods=['smd']",
        f, optimum);
  };
  const std::string lasso = "(u - 0.2)^2 + (v - 2)^2 + abs(u) + abs(v)";
  CHECK(simulate(problem(lasso, "[0,1.5]")).experiment.problem->optimal_value() == doctest::Approx(1.79));
  CHECK(simulate(problem("max(0, 1 - u) + 0.1*u^2 + v^2", "[1,0]")).experiment.problem->optimal_value() ==
        doctest::Approx(0.1));
  CHECK(simulate(problem("abs(u) + 3*abs(v) + 0.5*u - v", "[0,0]")).experiment.problem->is_solved());
  for (const char* wrong : {"[0,1.4]", "[0,0]", "[0.1,1.5]"})
    check_mentions(refusal(problem(lasso, wrong)), {"not a minimum"});
  check_mentions(refusal(problem("u^2 - abs(u) + v^2", "[0,0]")), {"not a minimum"});
}

TEST_CASE("a problem without an L has default methods that need none") {
  const Outcome outcome =
      job(Command::compare, tilted_plane + "geometry='simplex'\n[flow]\ns=1\n[run]\ndt=0.1");
  CHECK(last(outcome, "gap").mean < 0.01);
  CHECK(outcome.results.methods.size() == 3);
}

TEST_CASE("an infinite slope at the optimum casts no doubt on it") {
  const Outcome outcome = simulate(
      "[problem]\nf='sqrt(u) + v^2'\nvariables=['u','v']\ngeometry='box'\nlower=0\nupper=1\nx0=[0.5,0.1]\n"
      "optimum=[0,0]\n[run]\nmethods=['smd']\nsteps=20");
  for (const std::string& note : outcome.experiment.notes) CHECK(note.find("mean gap") == std::string::npos);
}

TEST_CASE("a user's name has no role") {
  const std::string named =
      "[sde]\nstate=['gap']\nx0=[1]\ndrift=['-gap']\ndiffusion=[0.1]\n[run]\nt1=1\nsteps=10";
  const MethodResults results = job(Command::compare, named).results.methods.at(1);
  CHECK(results.has("gap"));
  CHECK(!results.has(Role::gap));
  CHECK(!results.has("gap_difference"));
  CHECK(last(simulate(
                 small_quadratic +
                     "[flow]\nparameters={objective=0.5}\n[method.own]\nupdate=['x = x - objective*grad(x)']",
                 {methods({"own"})}),
             "gap")
            .mean < 1e-20);
}

TEST_CASE("claim.ledger judges the ledger beside an energy") {
  const Settings settings{"claim.energy='A*gap(x) + s*coupling(y)'", methods({"implicit"}),
                          "claim.ledger=true"};
  const Outcome outcome = verified(small_quadratic, settings);
  check_all_hold(outcome);
  CHECK(outcome.verdicts.at("implicit")["ledger balance"].status == Status::holds);
  CHECK(last(outcome, "V").mean == doctest::Approx(last(outcome, "energy").mean));
  CHECK(last(outcome, "dissipation").mean > 0);
}

}  // namespace mirrorflow::testing
