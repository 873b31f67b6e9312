#include "support.hpp"
#include <mirrorflow/discretize/comparison.hpp>
#include <mirrorflow/discretize/study/martingale_control.hpp>
#include <mirrorflow/discretize/study/order_fit.hpp>
#include <mirrorflow/discretize/study/step_ladder.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <random>

namespace mirrorflow::testing {
namespace {

std::string order_problem(const std::string& drift, const std::string& diffusion, double start = 1) {
  return fmt::format("[sde]\nstate=['x']\nx0=[{}]\ndrift=['{}']\ndiffusion=['{}']\n[run]\nt1=1\nsteps=16\n",
                     start, drift, diffusion);
}

MethodOrder order_found(const std::string& text, const Settings& settings = {}) {
  return job(Command::order, text, settings).order.value().methods[0];
}

bool interval_holds(const Estimate& estimate, double order) {
  return estimate.low <= order && order <= estimate.high;
}

void check_decided_order(const Estimate& estimate, double order) {
  INFO(estimate.low, " to ", estimate.high);
  CHECK(interval_holds(estimate, order));
  CHECK(estimate.high - estimate.low <= 0.4);
}

}  // namespace

TEST_CASE("an order's interval allows for the next term and for changes lost in noise") {
  std::mt19937_64 engine(0);
  std::normal_distribution<double> normal;
  constexpr int trials = 60;
  int covered = 0;
  int useful = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const double order = 0.5 + 0.25 * (trial % 7);
    const double next_term = normal(engine);
    Changes changes{Vector(6), Matrix::Zero(6, 6)};
    for (Index k = 0; k < 6; ++k) {
      const double step = std::ldexp(0.5, -static_cast<int>(k));
      const double error = std::ldexp(0.01, static_cast<int>(k)) * std::pow(step, order);
      changes.means[k] = std::pow(step, order) * (1 + next_term * step) + error * normal(engine);
      changes.covariance(k, k) = error * error;
    }
    const Estimate found = limiting_order(changes);
    covered += interval_holds(found, order);
    useful += found.high - found.low < 1;
  }
  CHECK(covered >= 0.9 * trials);
  CHECK(useful >= 0.75 * trials);
}

TEST_CASE("the weak ladder has the exact changes of a mean, with far less noise") {
  // Exchanged increments help Heun's rule under additive noise, and the control helps Euler's under other
  // noise.
  for (const bool is_additive : {true, false}) {
    const Experiment experiment = read_experiment(
        {.text = order_problem("-x", is_additive ? "1" : "x"), .overrides = {"sde.observe={s='x^2'}"}},
        Command::order);
    const auto second_moment = [&](int level) {
      const double step = std::ldexp(1.0 / 16, -level);
      const double decay = is_additive ? 1 - step + step * step / 2 : 1 - step;
      double moment = 1;
      for (int k = 0; k < 16 << level; ++k)
        moment = decay * decay * moment + step * (is_additive ? std::pow(1 - step / 2, 2) : moment);
      return moment;
    };
    constexpr Index paths = 4096;
    const Entry rule{"rule", integrate(experiment.model.sde, is_additive ? heun() : euler_maruyama())};
    Entry studied = rule;
    if (!is_additive) studied.method = with_martingale_control(rule, "s", experiment.plan, plain_runner);
    REQUIRE(studied.method);
    StepLadder ladder(studied, experiment.plan, ErrorKind::weak, "s");
    for (int half = 0; half < 2; ++half) ladder.add_paths(0, 2, paths / 2, plain_runner);
    for (const auto& [level, rung] : ladder.rungs()) {
      CHECK(rung.change.count == paths);
      CHECK(std::abs(rung.change.mean - (second_moment(level) - second_moment(level + 1))) <
            4 * rung.change.standard_error());
    }
    Plan plain{.entries = {{"coarse", rule.method, 2}, {"fine", rule.method, 3}},
               .grid = experiment.plan.grid,
               .saves = {{16, 1.0}},
               .paths = paths};
    plain.entries[0].derived = {difference_between(plain, 0, 1, "s", "change")};
    CHECK(ladder.rungs().at(2).change.deviation() < run(plain).methods[0].last("change").deviation() / 2);
  }
}

TEST_CASE("added paths continue a ladder, and repeat none") {
  const Experiment experiment = read_experiment({.text = order_problem("-x", "x")}, Command::order);
  StepLadder whole({"euler", integrate(experiment.model.sde, euler_maruyama())}, experiment.plan,
                   ErrorKind::strong, "x");
  StepLadder parts = whole;
  whole.add_paths(0, 0, 384, plain_runner);
  for (const Index paths : {128, 256}) parts.add_paths(0, 0, paths, plain_runner);
  CHECK(parts.rungs().at(0).change.mean == doctest::Approx(whole.rungs().at(0).change.mean).epsilon(1e-12));
}

TEST_CASE("an order study adds paths until it decides, unless their number is given") {
  const std::string well = order_problem("x - x^3", "0.7", 0.5);
  const Settings heun{methods({"heun"}), "sde.observe={s='x^2'}"};
  const MethodOrder given = order_found(well, heun + Settings{"run.paths=256"});
  CHECK(given.weak_evidence.paths == 256);
  check_mentions(given.weak_note, {"inconclusive", "run.paths"});

  const MethodOrder short_of_work = order_found(well, heun + Settings{"run.budget=0.02"});
  check_mentions(short_of_work.weak_note, {"inconclusive", "try run.budget = "});
  const std::string advised = short_of_work.weak_note.substr(short_of_work.weak_note.rfind(' ') + 1);
  const MethodOrder found = order_found(well, heun + Settings{"run.budget=" + advised});
  check_decided_order(found.strong, 1);
  check_decided_order(found.weak, 2);
  CHECK(found.weak_evidence.paths > short_of_work.weak_evidence.paths);
  CHECK(found.weak_note == "");
}

TEST_CASE("an order study stops where it decides, whatever its budget and threads") {
  std::vector<MethodOrder> found;
  for (const auto& [threads, budget] : {std::pair{1, "run.budget=10"}, {3, "run.budget=1000"}})
    with_threads(threads, [&] {
      found.push_back(order_found(order_problem("x*(1 - x)", "x/2", 0.3), {methods({"milstein"}), budget}));
    });
  CHECK(found[0].weak_evidence.paths > 256);
  CHECK(found[0].weak_evidence.paths == found[1].weak_evidence.paths);
  CHECK(found[0].weak.fitted == found[1].weak.fitted);
  CHECK(found[0].strong.low == found[1].strong.low);
}

TEST_CASE("the intervals of orders cover them on few paths") {
  int covered = 0;
  constexpr int seeds = 10;
  for (int seed = 0; seed < seeds; ++seed) {
    const MethodOrder found =
        order_found(order_problem("1.01*x", "0.87*x"), {"run.paths=256", fmt::format("run.seed={}", seed)});
    covered += interval_holds(found.strong, 0.5) + interval_holds(found.weak, 1);
    CHECK(found.strong.high - found.strong.low < 0.6);
    CHECK(found.weak.high - found.weak.low < 0.6);
  }
  CHECK(covered >= 2 * seeds - 2);
}

TEST_CASE("an order that is not the usual one is found" * long_run) {
  const MethodOrder rough = order_found(order_problem("t^0.3 - x", "0"), {methods({"heun"})});
  CHECK(std::abs(rough.strong.fitted - 1.3) < 0.05);
  CHECK(rough.strong.high < 1.5);
  check_mentions(rough.strong_note, {"below the usual 2"});

  const MethodOrder flat_ends = order_found(order_problem("t^2*(1 - t)^2", "0"), {"run.steps=4"});
  check_decided_order(flat_ends.strong, 4);
}

TEST_CASE("an order that small noise hides is not ruled out") {
  const MethodOrder found = order_found(order_problem("-x", "0.02*x"), {"run.paths=256"});
  CHECK(std::abs(found.strong.fitted - 1) < 0.1);
  CHECK(interval_holds(found.strong, 0.5));
  check_mentions(found.strong_note, {"the usual 0.5 may return"});
}

TEST_CASE("without noise an order study adds shorter steps") {
  const Settings scheme{methods({"implicit"}), "run.t0=2", "run.t1=4", "run.steps=16"};
  check_mentions(order_found(small_quadratic, scheme + Settings{"run.budget=0"}).strong_note,
                 {"inconclusive", "run.budget"});
  const MethodOrder found = order_found(small_quadratic, scheme);
  check_decided_order(found.strong, 1);
  CHECK(found.strong_evidence.halvings.size() > 5);
  CHECK(found.levels.size() == 6);
}

TEST_CASE("no order is given where the steps do not approach the solution") {
  const MethodOrder stiff = order_found(order_problem("-2000*x", "1"),
                                        {methods({"implicit-euler"}), "run.steps=8", "run.paths=64"});
  CHECK(std::isnan(stiff.strong.fitted));
  check_mentions(stiff.strong_note, {"hardly fall"});

  const MethodOrder stray =
      order_found(small_quadratic,
                  {"noise.sigma=0.4", "run.t0=2", "run.t1=4", "run.steps=16", methods({"mine"}),
                   "method.mine.update=['x = (1 - theta)*x + theta*mirror(y)', 'y = y - 1.3*a/S*G(x)']"});
  CHECK(std::isnan(stray.strong.fitted));
  CHECK(std::isnan(stray.weak.fitted));
  check_mentions(stray.strong_note, {"settle at a distance"});
}

}  // namespace mirrorflow::testing
