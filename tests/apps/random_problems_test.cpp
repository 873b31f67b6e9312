// What verify must say of any convex problem. MIRRORFLOW_PROBLEMS sets how many are tried.

#include "verdict_support.hpp"

#include <cstdlib>
#include <random>

namespace mirrorflow::testing {
namespace {

std::string list_of(const Vector& values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

/// An experiment that meets the assumptions in the docs.
class RandomExperiment {
 public:
  explicit RandomExperiment(int seed) : engine_(seed) {
    geometry_ = one_of({"euclidean", "ball", "box", "simplex"});
    size_ = count(geometry_ == "simplex" ? 2 : 1, 4);
    const int objective = count(0, 5);
    length_ = geometry_ == "simplex" || objective >= 4 || chance(0.3) ? 1 : decades(-6, 6);
    curvature_ = objective >= 4 || chance(0.3) ? 1 : decades(-8, 8);
    text_ = "[problem]\n";
    add_set();
    objective < 2 ? add_quadratic() : objective < 4 ? add_formula() : add_data(objective == 4);
    add_noise();
    add_run(seed);
  }

  const std::string& text() const { return text_; }
  bool is_noisy() const { return noisy_; }
  Index steps() const { return steps_; }

 private:
  // The distributions of <random> differ between libraries, and its engines do not.
  double between(double low, double high) {
    return low + (high - low) * std::ldexp(static_cast<double>(engine_() >> 11), -53);
  }
  int count(int least, int most) { return least + static_cast<int>(between(0, most - least + 1)); }
  bool chance(double probability) { return between(0, 1) < probability; }
  double decades(double low, double high) { return std::pow(10.0, between(low, high)); }
  std::string one_of(const std::vector<std::string>& words) {
    return words[count(0, static_cast<int>(words.size()) - 1)];
  }
  Vector vector(double low, double high) {
    Vector values(size_);
    for (double& value : values) value = between(low, high);
    return values;
  }
  void line(const std::string& key, const std::string& value) { text_ += key + " = " + value + "\n"; }
  void line(const std::string& key, double value) { line(key, fmt::format("{:e}", value)); }

  /// Chooses the optimum, and a gradient there that the set holds back.
  void add_set() {
    const std::string place = one_of({"zero", "inside", "boundary", "vertex"});
    const bool binds = place == "boundary" || place == "vertex";
    const double push = chance(0.2) ? 0 : curvature_ * length_ * decades(-2, 1);
    optimum_ = place == "zero" ? Vector(Vector::Zero(size_)) : Vector(length_ * vector(-0.45, 0.45));
    gradient_ = Vector::Zero(size_);
    Vector start = length_ * vector(-0.49, 0.49);
    line("geometry", "'" + geometry_ + "'");
    if (geometry_ == "ball") {
      line("radius", fmt::format("{}", length_));
      if (binds) optimum_ *= length_ / optimum_.norm();
      if (binds) gradient_ = -push * optimum_ / length_;
    } else if (geometry_ == "box") {
      const bool cornered = place == "zero" && chance(0.5);
      line("lower", fmt::format("{}", cornered ? 0 : -length_));
      line("upper", fmt::format("{}", length_));
      if (cornered) start = start.cwiseAbs();
      if (cornered) gradient_ = push * vector(0, 1);
      for (Index j = 0; binds && j < (place == "vertex" ? size_ : 1); ++j) {
        optimum_[j] = std::copysign(length_, optimum_[j]);
        gradient_[j] = -push * optimum_[j] / length_;
      }
    } else if (geometry_ == "simplex") {
      const Index zeros = place == "vertex" ? size_ - 1 : binds ? 1 : 0;
      optimum_ = vector(0.05, 1);
      optimum_.head(zeros).setZero();
      optimum_ /= optimum_.sum();
      gradient_.head(zeros) = push * vector(0.1, 1).head(zeros);
      gradient_.array() += chance(0.5) ? 0 : curvature_;
      start = vector(0.05, 1);
      start /= start.sum();
    }
    if (chance(0.9)) line("x0", list_of(start));
  }

  void add_quadratic() {
    Vector eigenvalues =
        vector(chance(0.7) ? -1 : -5, 0).unaryExpr([](double v) { return std::pow(10.0, v); });
    if (size_ > 1 && chance(0.15)) eigenvalues[0] = 0;
    Matrix axes = Matrix::Identity(size_, size_);
    for (int turn = count(0, 2); turn > 0; --turn) {
      const Vector normal = vector(-1, 1).normalized();
      axes -= 2 * (axes * normal) * normal.transpose();
    }
    const Matrix q = curvature_ * axes * eigenvalues.asDiagonal() * axes.transpose();
    std::vector<std::string> rows;
    for (Index i = 0; i < size_; ++i) rows.push_back(list_of(q.row(i)));
    line("Q", fmt::format("[{}]", fmt::join(rows, ", ")));
    line("b", list_of(q * optimum_ - gradient_));
    strong_ = eigenvalues.minCoeff() > 1e-3;
  }

  /// A sum of convex functions of one variable, each with its minimum at zero. Most cancel terms there.
  void add_formula() {
    bounded_curvature_ = chance(0.7);
    std::vector<std::string> names;
    for (Index j = 0; j < size_; ++j) names.push_back(fmt::format("x{}", j + 1));
    std::string sum = chance(0.7) ? "0" : fmt::format("{}", decades(-2, 4));
    double smoothness = 0;
    for (Index i = 0; i < size_; ++i) {
      Vector row = chance(0.5) ? Vector(Vector::Zero(size_)) : vector(-0.2, 0.2);
      row[i] = between(0.7, 1);
      smoothness += (bounded_curvature_ ? 1 : 30) * row.squaredNorm();
      std::string u = "0";
      for (Index j = 0; j < size_; ++j)
        u += fmt::format(" + {}*({} - {})", row[j] / length_, names[j], optimum_[j]);
      const std::string shape =
          bounded_curvature_
              ? one_of({"log(cosh({0}))", "sqrt(1 + ({0})^2) - 1", "log(1 + exp({0})) - ({0})/2 - log(2)",
                        "({0})*atan({0})/2 - log(1 + ({0})^2)/4", "(({0})^2 + max({0}, 0)^2)/4"})
              : one_of({"exp({0}) - 1 - ({0})", "cosh({0}) - 1", "({0})^4/4 + ({0})^2/8"});
      sum += " + " + fmt::format(fmt::runtime(shape), u);
    }
    std::string f = fmt::format("{}*({})", curvature_ * length_ * length_, sum);
    for (Index j = 0; j < size_; ++j) f += fmt::format(" + {}*{}", gradient_[j], names[j]);
    line("f", "'" + f + "'");
    line("variables", fmt::format("['{}']", fmt::join(names, "', '")));
    line("L", curvature_ * smoothness);
  }

  void add_data(bool logistic) {
    has_rows_ = true;
    strong_ = logistic || chance(0.5);
    line("objective", logistic ? "'logistic'" : "'least-squares'");
    const int rows = count(12, 20);
    line("synthetic", fmt::format("{{ n = {}, d = {}, seed = {} }}", rows, size_, count(0, 9999)));
    line("ridge", strong_ ? decades(-2.5, 0) : 0);
  }

  void add_noise() {
    noisy_ = bounded_curvature_ && chance(0.5);
    if (!noisy_) return;
    text_ += "[noise]\n";
    const double sigma = curvature_ * length_ * (chance(0.2) ? decades(-18, -3) : decades(-3, 0.5));
    const int kind = count(0, has_rows_ ? 4 : 2);
    if (kind == 0) line("sigma", sigma);
    if (kind == 1) line("sigma", list_of(sigma * vector(0.1, 1)));
    if (kind == 2) line("sigma", fmt::format("'{}*(1 + sin(x1*{})/2)'", sigma, 1 / length_));
    if (kind > 2) line("batch", std::to_string(count(1, 4)));
    if (kind <= 2 && chance(0.2)) line("q", 0.25);
    additive_ = kind < 2;
  }

  void add_run(int seed) {
    std::string flow = one_of(flow_names());
    if (flow == "accelerated-strong" && (!strong_ || geometry_ == "simplex")) flow = "accelerated";
    const std::string integrator = !noisy_ && chance(0.7) ? "reference"
                                   : !noisy_ || additive_
                                       ? one_of({"reference", "heun", "srk", "euler-maruyama"})
                                       : "euler-maruyama";
    std::vector<std::string> names{integrator, "implicit", "hybrid"};
    if (flow[0] != 'm') names.emplace_back("averaged");
    if (flow[0] != 'm' && geometry_ != "simplex") names.emplace_back("three-sequence");
    const bool descends = !noisy_ && geometry_ != "simplex";
    if (descends) names.insert(names.end(), {"descent", "claimed"});
    steps_ = noisy_ ? count(30, 150) : count(50, 1200);
    text_ +=
        fmt::format("[flow]\nname = '{}'\n[run]\n{}\nsteps = {}\npaths = {}\nseed = {}\nkeep_paths = 0\n",
                    flow, methods(names).substr(4), steps_, noisy_ ? 32 : 1, seed);
    if (noisy_ || integrator != "reference") text_ += fmt::format("[method.{}]\nsubsteps = 4\n", integrator);
    if (!descends) return;
    // Users' energies that are theorems: that of projected gradient descent, and the flow's own.
    text_ +=
        "[method.descent]\nupdate = ['x = mirror(x - G(x)/L)']\nenergy = 'k*gap(x) + L/2*norm(x - "
        "optimum)^2'\n";
    const bool shrinks_not = flow != "accelerated-strong";
    text_ += fmt::format("[method.claimed]\nkind = '{}'\nenergy = 'A*gap(x) + S*coupling(y)'\n",
                         shrinks_not && chance(0.3) ? "reference" : "implicit");
  }

  std::mt19937_64 engine_;
  std::string text_;
  std::string geometry_;
  Index size_ = 0;
  Index steps_ = 0;
  double length_ = 1;
  double curvature_ = 1;
  Vector optimum_;
  Vector gradient_;
  bool strong_ = false;
  bool has_rows_ = false;
  bool bounded_curvature_ = true;
  bool noisy_ = false;
  bool additive_ = false;
};

int from_environment(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text == nullptr ? usual : std::stoi(text);
}

struct Tally {
  int tests_of_means = 0;
  int false_alarms = 0;
  int rates = 0;
  int rates_that_hold = 0;

  void add(const Check& check, const Verdict& verdict, bool is_integrator, bool noisy) {
    if (check.name == "convergence") {
      // Where the schedules predict no decay, as for `mirror` under noise, finding none is right.
      if (verdict.exponent.value().predicted >= 0) return;
      CHECK(check.status != Status::violated);
      ++rates;
      rates_that_hold += check.status == Status::holds ? 1 : 0;
    } else if (noisy && (check.name == "bound" || (is_integrator && check.name == "balance"))) {
      ++tests_of_means;
      false_alarms += check.status == Status::violated ? 1 : 0;
      WARN(check.status != Status::violated);
    } else if (is_integrator && check.name == "balance") {
      CHECK(check.status != Status::violated);
    } else if (check.name == "search") {
      CHECK(check.status <= Status::holds);
    } else {
      CHECK(check.status == Status::holds);
    }
  }
};

Tally verify_random_problems(int first, int count) {
  Tally tally;
  for (int seed = first; seed < first + count; ++seed) {
    const RandomExperiment experiment(seed);
    INFO("problem ", seed, "\n", experiment.text());
    Outcome outcome;
    CHECK(refusal_of([&] { outcome = verified(experiment.text()); }) == "");
    CHECK(outcome.verdicts.size() == outcome.results.methods.size());
    for (const MethodChoice& method : outcome.experiment.methods) {
      const Verdict& verdict = outcome.verdicts.at(method.spec.name);
      for (const Check& check : verdict.checks) {
        INFO(method.spec.name, " ", check.name, ": ", check.detail);
        tally.add(check, verdict, is_integrator(method.spec.kind), experiment.is_noisy());
      }
    }
  }
  return tally;
}

}  // namespace

TEST_CASE("no true claim is violated on random convex problems" * long_run) {
  const Tally tally = verify_random_problems(from_environment("MIRRORFLOW_FIRST_PROBLEM", 0),
                                             from_environment("MIRRORFLOW_PROBLEMS", 48));
  // Each test errs once in 10,000 runs at most; a Poisson count passes this less than once in a thousand.
  const double expected = 1e-4 * tally.tests_of_means;
  CHECK(tally.false_alarms <= expected + 4 * std::sqrt(expected) + (expected > 1e-3 ? 1 : 0));
  CHECK(2 * tally.rates_that_hold > tally.rates);
  MESSAGE(tally.false_alarms, " false alarms in ", tally.tests_of_means, " tests of means; ",
          tally.rates_that_hold, " of ", tally.rates, " rates hold");
}

TEST_CASE("what is saved changes no verdict" * long_run) {
  for (int seed = 0; seed < 12; ++seed) {
    const RandomExperiment experiment(1'000'000 + seed);
    INFO(experiment.text());
    // A true claim, and two that fail or cannot be decided at times between those saved.
    const Settings claim =
        std::array<Settings, 3>{
            {{}, {"claim.exponent=-1"}, {"claim.energy='gap(x)'", "claim.rate='1/t'"}}}[seed % 3] +
        (experiment.text().find("batch") == std::string::npos ? Settings{} : Settings{methods({"hybrid"})});
    const Outcome usual = verified(experiment.text(), claim);
    const std::vector<std::pair<std::string, Index>> choices{
        {"run.save_every=1", experiment.steps() + 1},
        {fmt::format("run.save_steps=[7, {}]", experiment.steps()), 2}};
    for (const auto& [choice, count] : choices) {
      const Outcome other = verified(experiment.text(), claim + Settings{choice, "run.keep_paths=2"});
      CHECK(verdicts_text(other) == verdicts_text(usual));
      CHECK(std::ssize(other.results.saves) == count);
      CHECK(last(other, "gap").mean == last(usual, "gap").mean);
    }
    CHECK(verdicts_text(verified(experiment.text(), claim + Settings{"run.save_steps=[3]"})) ==
          verdicts_text(usual));
  }
}

}  // namespace mirrorflow::testing
