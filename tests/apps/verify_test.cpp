#include "verdict_support.hpp"
#include <mirrorflow/apps/session/examples.hpp>
#include <mirrorflow/discretize/observers/ledger.hpp>

namespace mirrorflow::testing {
namespace {

const std::string all_methods = methods({"reference", "implicit", "hybrid", "three-sequence", "averaged"});

/// Hybrid, with a dual step that is a millionth too long.
struct Planted final : Scheme {
  void advance(SchemeStep& step) const override {
    step.mix_point_and_ask();
    step.y -= 1e-6 * step.weights.theta / step.weights.stiffness * step.gradient;
    step.dual_step();
  }
};

}  // namespace

TEST_CASE("true claims hold with the default schedules" * long_run) {
  for (const std::string& flow : flow_names()) {
    for (const auto& geometry : geometry_settings) {
      if (flow == "accelerated-strong" && geometry.first == "simplex") continue;
      const Settings run =
          geometry.second + Settings{"flow.name=" + flow, flow[0] == 'm'
                                                              ? methods({"reference", "implicit", "hybrid"})
                                                              : all_methods};
      for (const Settings& noise : {Settings{"noise.sigma=1"}, Settings{"noise.sigma=1", "noise.q=0.25"},
                                    Settings{"noise.sigma=0"}}) {
        INFO(flow, " ", geometry.first, " ", noise.back());
        check_all_hold(verified(small_quadratic, run + noise + Settings{"run.budget=0.2"}));
      }
    }
  }
}

TEST_CASE("the rounding of the first energy is no violation") {
  for (int size = 2; size < 40; size += 3) {
    INFO(size);
    const Outcome outcome = verified(
        fmt::format("[problem]\nsynthetic={{n=50,d={}}}\ngeometry='simplex'\n[noise]\nsigma=1", size),
        {methods({"three-sequence"}), "run.steps=1"});
    const Statistics& results = outcome.results.methods[0].inspected;
    CHECK(results.at(0, "_rounding").mean > 4 * epsilon * results.at(0, "scaled_energy").mean);
    CHECK(results.at(0, "_rounding").mean < 1e-10 * results.at(0, "scaled_energy").mean);
    CHECK(outcome.verdicts.at("three-sequence").status() != Status::violated);
  }
}

TEST_CASE("true claims hold long after the gap has reached rounding level" * long_run) {
  for (const auto& geometry : geometry_settings) {
    INFO(geometry.first);
    check_all_hold(verified(
        small_quadratic,
        geometry.second + Settings{"run.steps=50000", methods({"implicit", "three-sequence", "averaged"})}));
  }
  check_all_hold(
      verified("[problem]\nobjective='logistic'\nsynthetic={n=40,d=4}\nridge=0.1", {"run.steps=5000"}));
  check_all_hold(verified("[problem]\nQ=[[1e12,0],[0,1e11]]\nb=[1e18,1e17]"));
}

TEST_CASE("small noise never gives a violation" * long_run) {
  for (const auto& geometry : geometry_settings) {
    for (const std::string sigma : {"0.03", "0.001"}) {
      CHECK_MESSAGE(
          verified(small_quadratic, geometry.second + Settings{"noise.sigma=" + sigma, "run.paths=64"})
                  .status() != violated,
          geometry.first, " ", sigma);
    }
  }
}

TEST_CASE("the ledger closes for other kinds of noise" * long_run) {
  for (const Settings& noise :
       {Settings{"noise.sigma=['0.5 + 0.2*sin(x2)', '0.3', '0.4*cos(t)']"},
        Settings{"noise.sigma=[[1, 0], [0.5, 0.2], [0, 1]]", "problem.geometry=simplex"},
        Settings{"noise.batch=2", methods({"reference", "implicit", "hybrid", "averaged"})}}) {
    INFO(noise[0]);
    check_all_hold(
        verified("[problem]\nsynthetic={n=30,d=3}", noise + Settings{"run.steps=300", "run.paths=128"}),
        std::vector<std::string>(noise[0] == "noise.batch=2" ? 1 : 0, "implicit bound"));
  }
}

TEST_CASE("fitted exponents are near the predicted ones" * long_run) {
  const std::vector<std::pair<Settings, double>> cases{
      {{}, -0.5},
      {{"noise.q=0.25"}, -0.25},
      {{"flow.name=accelerated-strong"}, -1},
      {{"flow.name=accelerated-strong", "noise.q=0.25"}, -0.5}};
  for (const auto& [settings, exponent] : cases) {
    const Outcome outcome = verified(small_quadratic, settings + Settings{"noise.sigma=1", "run.paths=2048"});
    for (const auto& entry : outcome.verdicts) {
      CHECK(entry.second.exponent.value().predicted == exponent);
      CHECK(std::abs(entry.second.exponent.value().measured.fitted - exponent) < 0.1);
    }
    CHECK(outcome.verdicts.at("reference").control_variate_gain > 10);
  }
}

TEST_CASE("false claims are caught with their causes" * long_run) {
  const Settings noisy{"noise.sigma=1"};
  for (const auto& entry :
       verified(small_quadratic, noisy + Settings{"flow.s=1", methods({"reference", "hybrid"})}).verdicts) {
    check_violated(entry.second["convergence"], {"predict t^1", "let the shrinkage s grow"});
  }
  for (const auto& entry :
       verified(small_quadratic, noisy + Settings{"flow.name=accelerated-strong", "flow.mu=3.36"}).verdicts) {
    check_violated(entry.second["decay"], {"path 0 at t = ", "mu = 3.36 is too large", "only mu = 0.3359"});
  }
  for (const auto& entry : verified("[problem]\nsynthetic={n=50,d=10,seed=1}\nridge=1\ngeometry='simplex'",
                                    noisy + Settings{"flow.name=accelerated-strong", "flow.mu=1"})
                               .verdicts) {
    check_violated(entry.second["decay"], {"relative to the entropy"});
  }
  check_violated(
      verified("[problem]\nf='(1-u)^2 + 10*(v-u^2)^2'\nvariables=['u','v']\nx0=[-1,1]\noptimum=[1,1]")
          .verdicts.at("implicit")["decay"],
      {"f is not convex"});

  const ResolvedFlow usual =
      read_experiment({.text = small_quadratic, .overrides = noisy}, Command::verify).model.flow.value();
  const double dt = usual.grid.step_size;
  const Outcome long_steps = verified(
      small_quadratic,
      noisy + Settings{methods({"three-sequence"}), fmt::format("run.dt={}", 4 * dt),
                       fmt::format("flow.delta={}", dt), "flow.s='" + usual.default_shrinkage.text() + "'"});
  check_violated(long_steps.verdicts.at("three-sequence")["decay"], {"The step is too long", "<= L"});
  CHECK(long_steps.status() == violated);

  const Verification planted =
      verify({.entries = {{"planted", discretize(usual.flow, std::make_shared<Planted>())}},
              .grid = usual.grid,
              .saves = saves_every(usual.grid, 100),
              .paths = 16});
  check_violated(planted.verdicts.at("planted")["balance"], {"(step 1)", "not the flow's dual step"});
}

TEST_CASE("the SDE's balance catches an integrator that solves another equation" * long_run) {
  struct TooNoisy final : Integrator {
    void step(const Sde& sde, const Step& step, TileOut x, IntegratorMemory& memory) const override {
      const Tile louder = 1.5 * step.noise.values;
      heun()->step(sde, {step.time, step.end, step.number, {step.size(), louder}}, x, memory);
    }
    double strong_order(NoiseKind /*noise*/) const override { return 1; }
  };
  const ResolvedFlow usual =
      read_experiment({.text = small_quadratic, .overrides = {"noise.sigma=0.1", "run.steps=100"}},
                      Command::verify)
          .model.flow.value();
  const Verification outcome =
      verify({.entries = {{"wrong", integrate(usual.flow, std::make_shared<TooNoisy>()), 4}},
              .grid = usual.grid,
              .saves = saves_every(usual.grid, 10),
              .paths = 256});
  check_violated(outcome.verdicts.at("wrong")["balance"], {"more substeps do not shrink it"});
}

TEST_CASE("what cannot be decided says which run would") {
  const Outcome brief = verified(small_quadratic, {"noise.sigma=1", "run.steps=5"});
  CHECK(brief.status() == inconclusive);
  check_mentions(brief.verdicts.at("hybrid")["convergence"].detail, {"A grew only 36-fold", "run to t1 = "});
  check_mentions(
      verified(small_quadratic, {"noise.sigma=1", "run.paths=1"}).verdicts.at("hybrid")["bound"].detail,
      {"such as 256"});
  check_mentions(refusal(small_quadratic, {methods({"smd"})}, Command::verify), {"nothing to verify"});
}

TEST_CASE("verdicts and intervals are calibrated over seeds" * long_run) {
  constexpr int seeds = 40;
  int violations = 0;
  int covered = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    const Outcome outcome =
        verified(small_quadratic, {"noise.sigma=1", "run.steps=300", fmt::format("run.seed={}", seed),
                                   methods({"reference", "hybrid", "three-sequence"})});
    violations += outcome.status() == violated ? 1 : 0;
    const double exact = outcome.exact_exponent;
    const Estimate slope = outcome.verdicts.at("reference").exponent.value().measured;
    covered += slope.low <= exact && exact <= slope.high ? 1 : 0;
  }
  CHECK(violations == 0);
  CHECK(covered >= 33);  // a true 95% falls below this less than once in a thousand
}

TEST_CASE("a Lyapunov claim for an SDE holds or gets a counter-example" * long_run) {
  const std::string langevin(example_text("langevin"));
  check_all_hold(verified(langevin));
  check_violated(verified(langevin, {"sde.lyapunov.rate=2"}).verdicts.at("reference")["decay"],
                 {"path 0 at t = 0", "x = 1, v = 0"});
  const Verdict low = verified(langevin, {"sde.lyapunov.offset=0"}).verdicts.at("reference");
  CHECK(low["decay"].status == Status::violated);
  CHECK(low["bound"].status == Status::violated);

  // An equality, under every integrator, and with terms that depend on time.
  const std::string equality(example_text("ornstein-uhlenbeck"));
  check_all_hold(verified(equality, {methods(integrator_names()), "run.paths=500"}));
  check_all_hold(verified(equality, {"sde.lyapunov={V='exp(3*t)*x^2', rate=0, offset='0.25*exp(3*t)'}"}));
  CHECK(last(verified(equality), "V_bound").mean ==
        doctest::Approx(1.0 / 12 + (4 - 1.0 / 12) * std::exp(-12.0)).epsilon(1e-12));
  check_all_hold(
      verified("[sde]\nstate=['x','v']\nx0=[1,0]\ndrift=['v','-sin(x)']\nlyapunov={V='v^2/2 - "
               "cos(x)'}\n[run]\nt1=20"));
  check_all_hold(verified(std::string(example_text("nesterov-ode"))));
}

TEST_CASE("a user's own energy and exponent are judged" * long_run) {
  const std::string nesterov(example_text("nesterov"));
  check_all_hold(verified(nesterov));
  for (int seed = 2; seed < 12; ++seed)
    check_all_hold(verified(nesterov, {"run.steps=3000", fmt::format("problem.synthetic.seed={}", seed)}));
  check_violated(verified(nesterov, {"method.nesterov.energy='k*(k + 1)/L*gap(x) + norm(z - optimum)^2/2'"})
                     .verdicts.at("nesterov")["decay"],
                 {"path 0", "(step ", "x1 = ", "z1 = "});

  // The flow's energy as a formula: it falls along the noise-free SDE and the implicit scheme, and rises
  // under noise.
  const Settings own{"claim.energy='A*gap(x) + S*coupling(y)'", methods({"reference", "implicit"})};
  for (const auto& geometry : geometry_settings) {
    check_all_hold(verified(small_quadratic, own + geometry.second));
    check_all_hold(verified(
        small_quadratic,
        own + geometry.second + Settings{"flow.name=mirror", "claim.energy='S*coupling(y) + A*gap(x)'"}));
  }
  for (const auto& entry : verified(small_quadratic, own + Settings{"noise.sigma=1"}).verdicts)
    check_violated(entry.second["decay"], {"path ", "y1 = "});

  for (const auto& entry :
       verified(small_quadratic, {"noise.sigma=1", "claim.exponent=-2", "run.budget=1"}).verdicts)
    check_violated(entry.second["exponent"], {"claimed t^-2"});
  check_all_hold(verified(small_quadratic, {"claim.exponent=-2"}));
  CHECK(verified(small_quadratic, {"noise.sigma=1", "claim.exponent=-0.6", "run.paths=32", "run.budget=0",
                                   "problem.geometry=ball", "problem.radius=9"})
            .verdicts.at("reference")["exponent"]
            .status == Status::inconclusive);
}

TEST_CASE("a typed method gets the ledger, and its errors name the update") {
  const auto typed = [](const std::string& updates) {
    return Settings{"noise.sigma=1", methods({"mine"}), "method.mine.update=[" + updates + "]"};
  };
  const std::string mix = "'p = (1 - theta)*x + theta*mirror(y)', ";
  const Verdict right =
      verified(small_quadratic, typed(mix + "'y = y - a/S*G(p)', 'x = p'")).verdicts.at("mine");
  CHECK(right.status() == Status::holds);
  CHECK(right["decay"].status == Status::not_applicable);
  CHECK(verified(small_quadratic, typed(mix + "'y = y - 2*a/S*G(p)', 'x = p'"))
            .verdicts.at("mine")["balance"]
            .status == Status::violated);
  check_mentions(refusal(small_quadratic, typed(mix + "'x = gap(p)'")), {"update 2", "x is a vector"});
  check_mentions(refusal(small_quadratic, typed("'x = x - G(q)'")),
                 {"update 1", "column 11", "unknown name \"q\""});
  check_mentions(refusal(small_quadratic, typed("'theta = 1'")), {"\"theta\" is taken"});
  const Settings run = typed(mix + "'y = y - a/S*G(p)', 'x = p'") + Settings{"run.steps=50"};
  CHECK(simulate(small_quadratic, run + Settings{"run.tune=true"}).tunings.contains("mine"));
  CHECK(std::abs(
            job(Command::order, small_quadratic, run + Settings{"run.t0=2", "run.dt=0.03", "flow.delta=0.3"})
                .order.value()
                .methods[0]
                .strong.fitted -
            1) < 0.15);
}

}  // namespace mirrorflow::testing
