#include "support.hpp"
#include <mirrorflow/lib/system/parallel.hpp>
#include <mirrorflow/sde/odeint_adapter.hpp>

#include <boost/numeric/odeint/integrate/integrate_n_steps.hpp>

namespace mirrorflow::testing {
namespace {

std::string scalar(const std::string& drift, const std::string& diffusion, double start = 0) {
  return fmt::format("[sde]\nstate=['x']\nx0=[{}]\ndrift=['{}']\ndiffusion=['{}']\n[run]\nt1=1\n", start,
                     drift, diffusion);
}

const std::string pair =
    "[sde]\nstate=['u','v']\nx0=[0,0]\ndrift=[0,0]\nobserve={uu='u^2', uv='u*v', "
    "vv='v^2'}\n[run]\nt1=1\npaths=20000\n";

}  // namespace

TEST_CASE("results depend on neither threads nor the number of paths") {
  const auto on = [](int threads, const std::string& paths) {
    Results results;
    with_threads(threads, [&] {
      results =
          simulate(scalar("x", "x", 1), {"run.paths=" + paths, "run.keep_paths=40", "run.dt=0.01"}).results;
    });
    return results.methods[0];
  };
  const MethodResults one = on(1, "1000");
  for (const int threads : {2, 7}) {
    const MethodResults many = on(threads, "1000");
    CHECK(std::memcmp(one.moments.data(), many.moments.data(), one.moments.size() * sizeof(Moments)) == 0);
    CHECK(one.bands == many.bands);
  }
  CHECK(on(2, "100").kept[37] == one.kept[37]);
}

TEST_CASE("every step size sees one path") {
  const Settings run{"run.dt=0.0625", "run.save_at=[1]"};
  const Outcome coarse = simulate(scalar("0", "1"), run);
  const Outcome fine = simulate(scalar("0", "1"), run + Settings{"method.euler-maruyama.substeps=16"});
  for (std::size_t path = 0; path < 8; ++path)
    CHECK(mismatch(coarse.results.methods[0].kept[path], fine.results.methods[0].kept[path]) < 1e-12);
}

TEST_CASE("steps are counted exactly") {
  const Outcome outcome = simulate(scalar("1", "0"), {"run.t1=0.05", fmt::format("run.dt={}", 0.05 / 11)});
  CHECK(outcome.results.saves.back().step == 11);
  CHECK(outcome.results.saves.back().time == 0.05);
  CHECK(simulate(scalar("1", "0"), {"run.dt=0.1"}).results.saves.back().step == 10);
  CHECK(TimeGrid::until(0, 0.07, 7).steps == 100);
  check_mean(
      last(simulate(scalar("0", "1"), {"run.dt=0.3", "run.paths=20000", "sde.observe={s='x^2'}"}), "s"), 1);
}

TEST_CASE("output between steps has the right law and leaves the path alone") {
  const Settings run{"run.dt=1", "run.paths=20000", "sde.observe={s='x^2'}", "run.keep_paths=20000"};
  const Outcome between = simulate(scalar("0", "1"), run + Settings{"run.save_at=[0.25, 0.5, 1]"});
  const MethodResults& method = between.results.methods[0];
  check_mean(method.at(1, "s"), 0.5);
  CHECK(last(between, "x").mean == last(simulate(scalar("0", "1"), run), "x").mean);
  std::vector<double> squared_changes;
  for (const Matrix& path : method.kept) squared_changes.push_back(std::pow(path(0, 1) - path(0, 0), 2));
  check_mean(Moments::of(squared_changes), 0.25);

  const Outcome compared =
      job(Command::compare, scalar("0", "1"),
          {"run.dt=1", "run.save_at=[0.3, 0.35]", methods({"reference", "euler-maruyama", "srk"}),
           "method.reference.substeps=8"});
  for (const std::size_t m : {1, 2}) CHECK(last(compared, "distance", m).mean < 1e-14);
  check_mentions(
      refusal(small_quadratic, {methods({"hybrid"}), "run.t0=1", "run.dt=0.25", "run.save_at=[1.3]"}),
      {"no value at t = 1.3", "1.25 and 1.5"});
}

TEST_CASE("the shape of the diffusion decides the covariance") {
  const std::map<std::string, std::array<double, 3>> cases{
      {"[1, 0.5]", {1, 0, 0.25}}, {"[[1], [0.5]]", {1, 0.5, 0.25}}, {"[[1, 2, 0], [0, 1, 3]]", {5, 2, 10}}};
  for (const auto& [diffusion, covariance] : cases) {
    const Outcome outcome = simulate(pair, {"sde.diffusion=" + diffusion, "run.dt=0.5"});
    check_mean(last(outcome, "uu"), covariance[0]);
    check_mean(last(outcome, "uv"), covariance[1]);
    check_mean(last(outcome, "vv"), covariance[2]);
  }
  check_mentions(refusal(pair, {"sde.diffusion=[1, 2, 3]"}), {"has 3 entries and needs 2"});
  check_mentions(refusal(pair, {"sde.diffusion=[[1, 2], [3]]"}), {"has 1 entries and needs 2"});
}

TEST_CASE("noise that does not commute is integrated or refused" * long_run) {
  const Settings run{"sde.diffusion=[1, 'u']", "run.dt=0.002"};
  check_mean(last(simulate(pair, run), "vv"), 0.5);
  for (const char* name : {"milstein", "srk"})
    check_mentions(refusal(pair, run + Settings{methods({name})}), {"lose its order", "euler-maruyama"});
  const Settings commuting{"sde.diffusion=[['u', '2*u'], ['v', '-v']]", "run.paths=8"};
  CHECK(refusal(pair, commuting + Settings{methods({"milstein"})}).empty());
  check_mentions(refusal(pair, commuting + Settings{methods({"srk"})}), {"milstein"});
}

TEST_CASE("the method never changes the calculus") {
  for (const std::string& name : integrator_names()) {
    INFO(name);
    const Settings run{methods({name}), "run.dt=0.004", "run.paths=10000", "run.save_at=[1]"};
    check_mean(last(simulate(scalar("0", "x", 1), run), "x"), 1);
    check_mean(last(simulate(scalar("0", "x", 1), run + Settings{"sde.calculus=stratonovich"}), "x"),
               std::exp(0.5));
  }
}

TEST_CASE("noise-free steps have their closed forms") {
  const std::string all = methods({"euler-maruyama", "implicit-euler", "reference"});
  const Outcome timed = simulate(scalar("t", "0"), {all, "run.dt=0.25"});
  CHECK(last(timed, "x", 0).mean == 0.375);
  CHECK(last(timed, "x", 1).mean == doctest::Approx(0.625).epsilon(1e-14));
  const Outcome decay = simulate(scalar("-x", "0", 1), {all, "run.dt=0.1"});
  CHECK(std::abs(last(decay, "x", 0).mean - std::pow(0.9, 10)) < 1e-15);
  CHECK(std::abs(last(decay, "x", 1).mean - std::pow(1.1, -10)) < 1e-15);
  CHECK(std::abs(last(decay, "x", 2).mean - std::exp(-1.0)) < 1e-10);
  CHECK(std::abs(
            last(simulate(scalar("-x^3", "0", 10), {methods({"implicit-euler"}), "run.dt=0.1", "run.t1=0.1"}),
                 "x")
                .mean -
            3.9300273897) < 1e-10);
  CHECK(simulate(scalar("x^2", "0", 2), {methods({"reference"})}).status() == failed_paths);
}

TEST_CASE("stiff and explosive drifts fail explicit paths, and only those") {
  const Outcome stiff =
      simulate(scalar("-1000*x", "1"), {methods({"euler-maruyama", "implicit-euler"}), "run.dt=0.01",
                                        "run.t1=10", "run.paths=2000", "sde.observe={s='x^2'}"});
  CHECK(stiff.status() == failed_paths);
  CHECK(last(stiff, "x", 0).count == 0);
  check_mentions(stiff.experiment.notes.at(0), {"2000 of 2000 paths failed", "at t = 3.", "implicit-euler"});
  check_mean(last(stiff, "s", 1), 1.0 / 12000);
  const Outcome cubic = simulate(
      scalar("-x^3", "1", 10), {methods({"euler-maruyama", "tamed-euler", "implicit-euler"}), "run.dt=0.1"});
  CHECK(cubic.results.methods[0].failed_paths() == 256);
  CHECK(cubic.results.methods[1].failed_paths() + cubic.results.methods[2].failed_paths() == 0);
}

TEST_CASE("a square root at zero needs nonnegative" * long_run) {
  const std::string root = scalar("0.04 - x", "0.5*sqrt(x)", 0.04);
  const Outcome outcome =
      simulate(root, {"sde.nonnegative=['x']", "run.paths=10000", "sde.observe={s='(x - 0.04)^2'}",
                      methods({"euler-maruyama", "milstein", "srk"})});
  CHECK(outcome.status() == done);
  for (const std::size_t m : {0, 1, 2}) {
    check_mean(last(outcome, "x", m), 0.04);
    check_mean(last(outcome, "s", m), 0.00432332);
  }
  const Outcome plain = simulate(root);
  check_mentions(plain.experiment.notes.at(0), {"sde.nonnegative"});
  CHECK(last(plain, "x").count == 256 - plain.results.methods[0].failed_paths());
}

TEST_CASE("a large offset does not spoil the spread") {
  const Moments end = last(simulate(scalar("0", "1", 1e9), {"run.dt=0.5", "run.paths=20000"}), "x");
  CHECK(std::abs(end.deviation() - 1) < 4 / std::sqrt(40000.0));
  CHECK(end.standard_error() == doctest::Approx(end.deviation() / std::sqrt(20000.0)));
}

TEST_CASE("each integrator has its declared strong order" * long_run) {
  const std::string geometric = scalar("1.01*x", "0.87*x", 0.5);
  const std::vector<std::pair<std::string, Settings>> cases{
      {geometric, {"sde.exact=['0.5*exp(0.63155*t + 0.87*W1)']"}},
      {scalar("-sin(x)*(1 + t)", "0.5*(1 + t)", 1), {}},
      {scalar("-x", "0.8*sqrt(1 + x^2)", 1), {}},
      {pair, {"sde.x0=[1, 1]", "sde.drift=['-v', 'sin(u)']", "sde.diffusion=['0.7*u', 'cos(v)']"}}};
  for (const auto& entry : cases) {
    INFO(entry.first);
    const Outcome outcome = job(Command::order, entry.first,
                                entry.second + Settings{"run.dt=0.015625", "run.paths=500",
                                                        methods({"euler-maruyama", "heun", "milstein", "srk",
                                                                 "implicit-euler", "tamed-euler"})});
    const NoiseKind noise = outcome.experiment.model.sde->noise().kind;
    for (const MethodOrder& order : outcome.order.value().methods) {
      CHECK_MESSAGE(
          std::abs(order.strong.fitted - integrator_named(order.name, noise)->strong_order(noise)) < 0.15,
          order.name, " ", order.strong.fitted);
    }
  }
  const Outcome timed =
      job(Command::order, scalar("0.05/sqrt(1 + t) - x/(2 + 2*t)", "0.005/sqrt(1 + t)", 1),
          {"sde.exact=['(1 + 0.05*(t + 0.1*W1))/sqrt(1 + t)']", "run.dt=0.125", "run.budget=0"});
  CHECK(std::abs(timed.order.value().methods[0].strong.fitted - 1) < 0.15);
}

TEST_CASE("weak orders hold against exact moments" * long_run) {
  // The second moment of dX = -X dt + 0.01 dW, whose small noise leaves the bias in plain view.
  const double exact = std::exp(-2.0) + 1e-4 * (1 - std::exp(-2.0)) / 2;
  for (const auto& entry : std::map<std::string, double>{{"euler-maruyama", 1},
                                                         {"milstein", 1},
                                                         {"implicit-euler", 1},
                                                         {"tamed-euler", 1},
                                                         {"heun", 2},
                                                         {"srk", 2}}) {
    Vector errors(5);
    for (int level = 0; level < 5; ++level) {
      const Outcome outcome =
          simulate(scalar("-x", "0.01", 1),
                   {methods({entry.first}), fmt::format("run.steps={}", (entry.second == 1 ? 8 : 2) << level),
                    "run.paths=1000000", "run.save_at=[1]", "sde.observe={s='x^2'}"});
      errors[level] = std::log2(std::abs(last(outcome, "s").mean - exact));
    }
    CHECK_MESSAGE(
        std::abs(-fitted_slope(Vector::LinSpaced(5, 0, 4), errors, Vector::Ones(5)) - entry.second) < 0.15,
        entry.first);
  }
}

TEST_CASE("a weak error lost in sampling noise is not fitted") {
  const Outcome outcome = job(Command::order, scalar("0", "x", 1), {"run.dt=0.1"});
  const MethodOrder& order = outcome.order.value().methods[0];
  CHECK(std::isnan(order.weak.fitted));
  check_mentions(order.weak_note, {"lost in sampling noise"});
  check_mentions(job(Command::order, scalar("1", "1"), {"run.dt=0.1"}).order.value().methods[0].strong_note,
                 {"exact to rounding"});
}

TEST_CASE("Odeint's integrate functions drive Euler-Maruyama along the same paths") {
  const Outcome outcome = simulate(scalar("-x", "x", 1), {"run.dt=0.125", "run.save_at=[1]"});
  OdeintEulerMaruyama stepper(0, 8);
  Tile x = Tile::Ones(8, 1);
  boost::numeric::odeint::integrate_n_steps(std::ref(stepper), std::cref(*outcome.experiment.model.sde), x,
                                            0.0, 0.125, 8);
  for (Index path = 0; path < 8; ++path)
    CHECK(x(path) == doctest::Approx(outcome.results.methods[0].kept[path](0, 0)).epsilon(1e-14));
}

}  // namespace mirrorflow::testing
