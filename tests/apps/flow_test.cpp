#include "support.hpp"
#include <mirrorflow/sde/accuracy/linear_moments.hpp>

namespace mirrorflow::testing {

TEST_CASE("the noise-free flow follows the Bessel solution") {
  const Outcome outcome =
      simulate("[problem]\nQ=[[1]]\nx0=[1]", {"flow.s=1", "run.t0=1e-5", "run.dt=0.25", "run.t1=30"});
  const MethodResults& reference = outcome.results["reference"];
  for (Index save = 0; save < std::ssize(outcome.results.saves); ++save) {
    const double t = outcome.results.saves[save].time;
    const double j0 = std::cyl_bessel_j(0, 2 * t);
    const double j1 = std::cyl_bessel_j(1, 2 * t);
    CHECK(std::abs(kept(reference, "x1")[save] - j1 / t) < 1e-8);
    CHECK(std::abs(kept(reference, "y1")[save] - j0) < 1e-8);
    CHECK(std::abs(kept(reference, "energy")[save] - (j0 * j0 + j1 * j1) / 2) < 1e-8);
  }
}

TEST_CASE("simulated mean gaps meet the moment equations" * long_run) {
  for (const std::string& name : flow_names()) {
    for (const std::string sigma : {"0.7", "[[1, 0], [0.5, 0.2], [0, 1]]"}) {
      INFO(name, " ", sigma);
      const Outcome outcome =
          simulate(small_quadratic, {"flow.name=" + name, "noise.sigma=" + sigma, "noise.q=0.25",
                                     methods({"heun"}), "method.heun.substeps=64", "run.steps=40",
                                     "run.save_steps=[3, 10, 40]", "run.paths=2000"});
      const Vector exact = exact_mean_gap(*outcome.experiment.model.flow.value().flow,
                                          outcome.experiment.plan.grid.start, outcome.results.saves)
                               .value();
      for (Index save = 0; save < 3; ++save)
        check_mean(outcome.results.methods[0].at(save, "gap"), exact[save]);
    }
  }
}

TEST_CASE("the moment equations and the schedules give the known late slopes") {
  const std::vector<std::pair<Settings, double>> cases{
      {{"flow.s='t^1.5'"}, -0.5},
      {{"flow.s='t^1.75'", "noise.q=0.25"}, -0.25},
      {{"flow.s=1"}, 1},
      {{"flow.name=accelerated-strong"}, -1},
      {{"flow.name=accelerated-strong", "noise.q=0.25"}, -0.5}};
  for (const auto& entry : cases) {
    INFO(entry.first[0]);
    const Experiment experiment = read_experiment(
        {.text = small_quadratic,
         .overrides = entry.first + Settings{"noise.sigma=1", "run.t0=1", "run.dt=0.1", "run.t1=8000"}},
        Command::simulate);
    const MirrorFlow& flow = *experiment.model.flow.value().flow;
    const Vector gaps = exact_mean_gap(flow, 1, saves_at_times(experiment.plan.grid, {4000, 8000})).value();
    CHECK(std::abs(std::log2(gaps[1] / gaps[0]) - entry.second) < 0.02);
    CHECK(predicted_exponent(flow.definition(), 8000) == entry.second);
  }
}

TEST_CASE("every scheme converges to its flow with strong order 1" * long_run) {
  for (const auto& geometry : geometry_settings) {
    for (const std::string& name : flow_names()) {
      INFO(geometry.first, " ", name);
      const auto schemes = name[0] == 'm' ? Settings{"implicit", "hybrid"}
                                          : Settings{"implicit", "hybrid", "three-sequence", "averaged"};
      const Outcome outcome =
          job(Command::order, small_quadratic,
              geometry.second + Settings{"flow.name=" + name, "noise.sigma=0.4", "flow.s='1 + t'",
                                         "flow.delta=0.1", "run.t0=2", "run.t1=3.5", "run.dt=0.03125",
                                         "run.paths=32", methods(schemes)});
      for (const MethodOrder& order : outcome.order.value().methods)
        CHECK_MESSAGE(std::abs(order.strong.fitted - 1) < 0.15, order.name, " ", order.strong.fitted);
    }
  }
}

TEST_CASE("the implicit step is solved at any step size") {
  for (const std::string& problem :
       {small_quadratic, std::string("[problem]\nsynthetic={n=15,d=20,seed=1}"),
        std::string("[problem]\nobjective='logistic'\nsynthetic={n=40,d=6,seed=1}\nridge=0.01")}) {
    for (const auto& geometry : geometry_settings) {
      for (const double dt : {0.3, 3.0, 100.0, 1e4}) {
        INFO(problem, " ", geometry.first, " ", dt);
        const Outcome outcome =
            verified(problem, geometry.second + Settings{"noise.sigma=1", methods({"implicit"}),
                                                         fmt::format("run.dt={}", dt), "run.t0=1", "flow.s=1",
                                                         "flow.delta=0.1", "run.steps=10", "run.paths=16"});
        CHECK(outcome.results.methods[0].failed_paths() == 0);
        CHECK(outcome.verdicts.at("implicit")["balance"].status == Status::holds);
        CHECK(outcome.verdicts.at("implicit")["decay"].status == Status::holds);
      }
    }
  }
  // In one variable the step has a closed form: y+ = (S y - a q (1 - theta) x) / (S + a q theta).
  const Outcome outcome = simulate("[problem]\nQ=[[3]]\nx0=[1]", {methods({"implicit"}), "flow.s=1",
                                                                  "run.t0=1", "run.dt=999", "run.steps=1"});
  const double a = 1e6 - 1;
  CHECK(kept(outcome.results.methods[0], "y1")[1] ==
        doctest::Approx((1 - a * 3e-6) / (1 + a * 3 * a / 1e6)).epsilon(1e-9).scale(0));
}

TEST_CASE("the implicit solve's guess saves a gradient a step, and moves no path") {
  // A term too small to matter keeps the formula from becoming a matrix product, so its solves make no guess.
  const std::string matrix = "[problem]\nQ=[[2,0.5],[0.5,1]]\nb=[1,0.75]\n";
  const std::string typed =
      "[problem]\nf='u^2 + u*v/2 + v^2/2 - u - 0.75*v + 1e-30*u^4'\nvariables=['u','v']\n";
  for (const std::string flow : {"accelerated", "mirror"}) {
    INFO(flow);
    const Settings run{"problem.geometry=simplex", "problem.L=0.5", "noise.sigma=0.3",
                       "flow.s='1 + t^1.5'",       "run.steps=200", fmt::format("flow.name={}", flow),
                       methods({"implicit"})};
    const MethodResults guessed = simulate(matrix, run).results.methods[0];
    const MethodResults plain = simulate(typed, run).results.methods[0];
    CHECK(mismatch(kept(guessed, "y1"), kept(plain, "y1")) < 1e-10);
    CHECK(plain.gradient_calls - guessed.gradient_calls > 0.9 * 200);
  }
}

TEST_CASE("without noise all paths are equal, wherever they sit in a tile") {
  for (const auto& geometry : geometry_settings) {
    INFO(geometry.first);
    const Outcome outcome = simulate(
        "[problem]\nsynthetic={n=40,d=13}",
        geometry.second + Settings{"run.paths=160", "run.steps=20", methods({"implicit", "three-sequence"})});
    for (const MethodResults& method : outcome.results.methods) CHECK(method.last("energy").deviation() == 0);
  }
}

TEST_CASE("an exponential weight runs past t = 710") {
  const Settings flow{"flow.name=accelerated-strong", "flow.beta='t'", "run.t0=1", "run.dt=0.25",
                      "run.t1=900"};
  const Outcome outcome = verified(small_quadratic, flow);
  CHECK(outcome.status() == done);
  for (const MethodResults& method : outcome.results.methods)
    CHECK(method.last("scaled_energy").mean < 1e-18);
  // Under noise the gap is stationary, so it is the same on both sides of the overflow.
  const Outcome noisy = simulate(
      small_quadratic,
      flow + Settings{"noise.sigma=1", methods({"hybrid"}), "run.save_at=[100, 900]", "run.paths=1000"});
  const Moments& early = noisy.results.methods[0].at(0, "gap");
  CHECK(std::abs(last(noisy, "gap").mean - early.mean) < 6 * early.standard_error());
}

TEST_CASE("defaults follow the problem") {
  const Outcome outcome =
      simulate("[problem]\nQ=[[4,0],[0,1]]\nb=[12,4]", {"noise.sigma=[3,4]", methods({"hybrid"})});
  const ResolvedFlow& resolved = outcome.experiment.model.flow.value();
  CHECK(resolved.grid.step_size == 0.25);
  CHECK(resolved.grid.start == 0.25);
  CHECK(resolved.grid.steps == 1000);
  CHECK(resolved.default_shrinkage.constant == 1);
  CHECK(resolved.default_shrinkage.factor == doctest::Approx(std::sqrt(1.0 / 3) * 5 / std::sqrt(12.5)));
  CHECK(simulate("[problem]\nQ=[[4,0],[0,1]]", {"flow.name=accelerated-strong"}).experiment.plan.grid.start ==
        1.5);

  const std::string stiff =
      "[problem]\nQ=[[1e4,0],[0,1]]\nb=[1,1]\n[flow]\ns='t^1.5'\n[run]\nmethods=['three-sequence']";
  const Outcome own = simulate(stiff);
  CHECK(own.experiment.notes.empty());
  CHECK(last(own, "gap").mean < 0.5);
  check_mentions(simulate(stiff, {"run.dt=0.005"}).experiment.notes.at(0), {"M <= L", "dt = "});
  check_mentions(refusal(small_quadratic, {"flow.A='1/t'"}), {"A does not increase"});
  check_mentions(refusal(small_quadratic, {"flow.s='1/t'"}), {"s decreases"});
}

TEST_CASE("automatic substeps reach their accuracy, whatever else is listed" * long_run) {
  const Settings run{"noise.sigma=0.3", "run.steps=200"};
  const Outcome alone = simulate(small_quadratic, run);
  const Outcome among = job(Command::compare, small_quadratic,
                            run + Settings{methods({"heun", "euler-maruyama"}), "method.heun.substeps=256"});
  CHECK(alone.substeps.at("euler-maruyama").level == among.substeps.at("euler-maruyama").level);
  CHECK(last(alone, "gap").mean == last(among, "gap", 1).mean);
  CHECK(std::abs(last(among, "gap_difference", 1).mean) < last(alone, "gap").standard_error());
  check_mentions(refusal("[sde]\nstate=['x']\nx0=[1]\ndrift=['-1e7*x']\ndiffusion=[1]\n[run]\nt1=1\nsteps="
                         "2\nmethods=['reference']"),
                 {"did not settle", "stiff"});
}

TEST_CASE("mini-batch SDEs have the covariance of the schemes' noise") {
  const Settings run{"noise.batch=2",         "flow.s=400",      "run.t0=40",
                     "run.dt=0.05",           "run.steps=60",    "run.paths=4000",
                     "problem.geometry=ball", "problem.radius=9"};
  const Outcome outcome = job(Command::compare, "[problem]\nsynthetic={n=30,d=3}",
                              run + Settings{methods({"heun", "averaged"}), "method.heun.substeps=4",
                                             "run.keep_paths=4000", "run.save_steps=[60]"});
  const auto spread = [&](std::size_t m) {
    std::vector<double> ends;
    for (std::size_t path = 0; path < 4000; ++path)
      ends.push_back(kept(outcome.results.methods[m], "y1", path)[0]);
    return Moments::of(ends).deviation();
  };
  // Each deviation has a relative standard error of 1/sqrt(2 * 4000).
  CHECK(std::abs(spread(0) / spread(1) - 1) < 4 / std::sqrt(4000.0));
  CHECK_FALSE(outcome.results.methods[1].has("distance"));
  check_mentions(refusal("[problem]\nsynthetic={n=30,d=3}", {"noise.batch=2", "flow.delta=7"}),
                 {"delta = dt"});
  check_mentions(refusal("[problem]\nsynthetic={n=30,d=3}", {"noise.batch=2"}, Command::order),
                 {"no Brownian path"});
}

TEST_CASE("with mini-batches and no settings, every discrete method lowers the gap") {
  for (const std::string objective : {"least-squares", "logistic"}) {
    for (const std::string batch : {"1", "16"}) {
      const Outcome outcome =
          simulate("[problem]\nsynthetic={n=300,d=8}",
                   {"problem.objective=" + objective, "noise.batch=" + batch, "run.paths=16",
                    methods({"implicit", "asmd", "asmd3", "averaged", "sgd", "ac-sa", "sage"})});
      for (const MethodResults& method : outcome.results.methods)
        CHECK_MESSAGE(method.last("gap").mean < method.at(0, "gap").mean / 2, method.name);
    }
  }
}

TEST_CASE("a method may follow a flow of its own, on the same noise") {
  const Settings run{"noise.sigma=1", "run.steps=50"};
  const Outcome own = simulate(
      small_quadratic, run + Settings{methods({"other"}), "method.other={kind='hybrid', flow='mirror'}"});
  const Outcome plain = simulate(small_quadratic, run + Settings{methods({"hybrid"}), "flow.name=mirror"});
  CHECK(mismatch(own.results.methods[0].kept[0], plain.results.methods[0].kept[0]) < 1e-12);
}

TEST_CASE("tuning finds the best constant, and says when it is at the edge") {
  // Without noise the best constant step of gradient descent on these curvatures is 2/(1 + 4).
  const std::string problem =
      "[problem]\nQ=[[4,0],[0,1]]\nb=[4,1]\n[run]\nsteps=20\ntune=true\nmethods=['smd']";
  CHECK(1 / simulate(problem).tunings.at("smd").constants.at(0) == doctest::Approx(0.4).epsilon(0.01));
  check_mentions(simulate(problem, {"method.smd.step=1e-8"}).experiment.notes.at(0), {"edge of the search"});

  const Settings run{"noise.sigma=1", "run.steps=100", methods({"reference", "hybrid", "three-sequence"})};
  const Outcome tuned = job(Command::compare, small_quadratic, run + Settings{"run.tune=true"});
  CHECK(last(tuned, "gap", 2).mean < last(job(Command::compare, small_quadratic, run), "gap", 2).mean);
  CHECK(tuned.experiment.methods[2].spec.settings.contains("M"));
  CHECK_FALSE(tuned.results["hybrid"].has("distance"));
}

}  // namespace mirrorflow::testing
