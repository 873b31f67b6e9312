#include "support.hpp"
#include <mirrorflow/lib/formula/parser.hpp>
#include <mirrorflow/lib/objectives/formula_objective.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>

#include <random>

namespace mirrorflow::testing {
namespace {

std::shared_ptr<const Objective> of_formula(const std::string& text, Index size) {
  Scope scope;
  for (Index j = 0; j < size; ++j) scope.define(std::string(1, "xyz"[j]), Expression::input({0, j}));
  return formula_objective(parse_formula(text, scope), size);
}

Problem formula_problem(const std::string& text, const Vector& start,
                        const std::shared_ptr<const Geometry>& geometry = euclidean()) {
  return {of_formula(text, start.size()), geometry, {.start = start}};
}

/// Counts the factorizations that a search asks for.
class Watched final : public Objective {
 public:
  explicit Watched(std::shared_ptr<const Objective> inner) : inner_(std::move(inner)) {}
  Index dimension() const override { return inner_->dimension(); }
  Lanes value(TileIn x) const override { return inner_->value(x); }
  void gradient(TileIn x, TileOut out) const override { inner_->gradient(x, out); }
  std::optional<CurvatureBound> curvature_bound() const override { return inner_->curvature_bound(); }
  const FiniteSum* finite_sum() const override { return inner_->finite_sum(); }
  Matrix hessian(const Vector& x) const override {
    ++hessians;
    return inner_->hessian(x);
  }

  mutable int hessians = 0;

 private:
  std::shared_ptr<const Objective> inner_;
};

/// A regression whose columns are made from standard ones, so that good points are known from those.
struct Generated {
  Matrix standard;  ///< a column for each row of data; the last feature is 1
  Vector units;
  Vector offsets;
  Vector target;
  bool is_logistic = false;
  bool is_separated = false;
  double ridge = 0;
  std::shared_ptr<const Geometry> geometry;
  Vector start;

  Matrix raw() const { return units.asDiagonal() * (standard.colwise() + offsets); }
  std::shared_ptr<const Objective> objective(const Matrix& features, double penalty) const {
    const Dataset data{dense_data(features), target};
    return is_logistic ? logistic(data, penalty) : least_squares(data, penalty);
  }
  /// The same fit in the raw columns.
  Vector in_raw_units(Vector fit) const {
    fit[fit.size() - 1] -= offsets.dot(fit);
    return fit.cwiseQuotient(units);
  }
};

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : seed_(seed), random_(seed) {}

  Generated next() {
    const Index size = 3 + below(4);
    const Index rows = 40 + below(40);
    Generated made{normal_tile(size, rows, seed_),
                   Vector::Ones(size),
                   Vector::Zero(size),
                   normal_tile(rows, 1, seed_ + 1'000'000),
                   false,
                   false,
                   0,
                   nullptr,
                   {}};
    made.standard.row(size - 1).setOnes();
    made.target += made.standard.row(0).transpose() / 2;
    made.is_logistic = below(2) == 0;
    made.is_separated = made.is_logistic && below(3) == 0;
    if (made.is_logistic) made.target = (made.target.array() > 0).cast<double>();
    if (made.is_separated) separate(made);
    if (!made.is_separated && size > 3 && below(5) == 0) made.standard.row(2) = made.standard.row(1);
    for (Index j = 0; j + 1 < size; ++j) {
      if (below(2) == 0) made.units[j] = power_of_ten(-8, 12);
      if (!made.is_separated && below(4) == 0) made.offsets[j] = power_of_ten(0, 9);
    }
    if (below(4) == 0) made.ridge = power_of_ten(-6, 0);
    const double reach = power_of_ten(-1, 3);
    made.geometry =
        std::array{euclidean(), ball(reach), simplex(),
                   box(Vector::Constant(size, -reach), Vector::Constant(size, 2 * reach)),
                   box(Vector::Constant(size, -reach), Vector::Constant(size, infinity))}[below(5)];
    const double far = below(2) == 0 ? 0 : made.geometry->is_projection() ? power_of_ten(0, 6) : 3;
    made.start = made.geometry->primal_of(far * Vector(normal_tile(size, 1, seed_ + 2'000'000)));
    return made;
  }

 private:
  Index below(Index count) { return static_cast<Index>(random_() % count); }
  double power_of_ten(Index low, Index high) { return std::pow(10.0, low + below(high - low + 1)); }

  /// The first two features are equal but in some rows, where their difference has the label's sign.
  void separate(Generated& made) {
    made.standard.row(1) = made.standard.row(0);
    for (Index i = below(8); i >= 0; --i)
      made.standard(1, i) += (2 * made.target[i] - 1) * power_of_ten(-1, 1);
  }

  std::uint64_t seed_;
  std::mt19937_64 random_;
};

/// What rounding may do to the value at x.
double value_rounding(const Matrix& features, const Vector& x, double value) {
  return 16 * epsilon * (features.cwiseAbs().transpose() * x.cwiseAbs()).maxCoeff() * (1 + std::sqrt(value));
}

/// The lowest value, with its rounding added, that simple means find in the set: moves toward `hint`, and
/// along each axis and each pair of axes, at every scale.
double lowest_rival(const Objective& objective, const Generated& made, const Vector& x, const Vector& hint) {
  const Geometry& geometry = *made.geometry;
  const Matrix features = made.raw();
  std::vector<Vector> moves{hint - x};
  const Matrix axes = Matrix::Identity(x.size(), x.size());
  for (Index j = 0; j < x.size(); ++j) {
    for (Index k = 0; k < x.size(); ++k) moves.emplace_back(axes.col(j) - (j == k ? 0 : 1) * axes.col(k));
    moves.emplace_back(-axes.col(j));
  }
  double lowest = infinity;
  for (const Vector& move : moves) {
    Tile points = repeated(x, 32);
    for (Index lane = 0; lane < points.rows(); ++lane) {
      const Vector point = x + std::pow(10.0, 4 - lane) * move;
      if (geometry.is_projection()) points.row(lane) = geometry.primal_of(point);
      if (!geometry.is_projection() && point.minCoeff() >= 0) points.row(lane) = point / point.sum();
    }
    const Lanes values = objective.value(points);
    for (Index lane = 0; lane < points.rows(); ++lane) {
      if (values[lane] < lowest)
        lowest = std::min(lowest, values[lane] + value_rounding(features, points.row(lane), values[lane]));
    }
  }
  return lowest;
}

/// False if the problem was refused.
bool check_generated(std::uint64_t seed) {
  const Generated made = Generator(seed).next();
  INFO("seed ", seed, ", ", made.geometry->name(), ", logistic ", made.is_logistic, ", separated ",
       made.is_separated, ", ridge ", made.ridge);
  const auto objective = made.objective(made.raw(), made.ridge);
  std::optional<Problem> problem;
  const std::string message = refusal_of(
      [&] { problem.emplace(objective, made.geometry, ProblemOptions{.start = made.start}).optimum(); });
  const bool is_open = made.geometry->primal_of(Vector::Constant(made.start.size(), 1e9)).norm() > 1e8;
  const bool may_have_none = made.is_separated && made.ridge == 0 && is_open;
  if (may_have_none && made.geometry->is_whole_space()) check_mentions(message, {"separable", "ridge"});
  if (!message.empty()) {
    if (may_have_none) return true;
    check_mentions(message, {"standardize"});
    return false;
  }
  const Vector& x = problem->optimum();
  CHECK(made.geometry->contains(x));
  const Vector hint = made.in_raw_units(Problem(made.objective(made.standard, 1e-9), euclidean()).optimum());
  const double value = problem->optimal_value();
  const double excess = value - lowest_rival(*objective, made, x, hint);
  CHECK(excess <= 1e-10 * value + std::min(value_rounding(made.raw(), x, value), 1e-4 * value));
  return true;
}

void check_generated(std::uint64_t first, std::uint64_t count) {
  std::uint64_t refused = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) refused += check_generated(seed) ? 0 : 1;
  CHECK(refused <= count / 100);
}

/// Whole numbers, which an offset does not round, then a standard normal feature and a constant.
struct Timed {
  Matrix centred;
  Vector target;
  bool is_logistic = false;

  Timed(std::uint64_t seed, bool labels) : centred(normal_tile(4, 80, seed)), is_logistic(labels) {
    centred.row(3).setOnes();
    target = centred.transpose() * Vector{{1.0, -0.5, 0.5, 0.3}} + 2 * Vector(normal_tile(80, 1, seed + 500));
    if (labels) target = (target.array() > 0).cast<double>();
    centred.topRows(2) = (30 * centred.topRows(2)).array().round();
  }
  Matrix shifted(double first, double second) const {
    return centred.colwise() + Vector{{first, second, 0.0, 0.0}};
  }
  Problem fit(const Matrix& features, const std::shared_ptr<const Geometry>& geometry = euclidean(),
              double ridge = 0) const {
    const Dataset data{dense_data(features), target};
    return {is_logistic ? logistic(data, ridge) : least_squares(data, ridge), geometry};
  }
};

/// With offsets up to 1e11 the value must be found, and beyond them it may be refused.
void check_offset(std::uint64_t seed) {
  const Timed timed(seed, seed % 2 == 0);
  const Problem standard = timed.fit(timed.centred);
  const Vector wide = Vector::Constant(4, 1e15);
  for (int power = 3; power <= 15; ++power) {
    const double offset = std::pow(10.0, power);
    const Matrix raw = timed.shifted(offset, seed % 4 < 2 ? 0 : 3 * offset);
    const auto check = [&](const std::shared_ptr<const Geometry>& geometry, double ridge, double least) {
      INFO("seed ", seed, ", offset ", offset, ", ", geometry->name(), ", ridge ", ridge);
      const std::string message = refusal_of([&] {
        const Problem problem = timed.fit(raw, geometry, ridge).rotated();
        const double found = problem.optimal_value();
        const double first = standard.objective().value_at(Vector::Zero(4));
        if (problem.start().isZero(0))
          CHECK(std::abs(problem.gap(as_tile(problem.start()))[0] + least - first) <=
                1e-7 + epsilon * offset);
        CHECK(std::abs(found - least) <= std::min(1e-5, 1e-11 + epsilon * offset) * least);
      });
      if (!message.empty()) check_mentions(message, {"standardize"});
      CHECK((message.empty() || power > 11));
    };
    for (const auto& geometry : {euclidean(), ball(1e15), box(-wide, wide)})
      check(geometry, 0, standard.optimal_value());
    // A bound on a slope means the same whatever the offset.
    Vector upper = wide;
    upper[0] = standard.optimum()[0] - 0.01;
    upper[2] = standard.optimum()[2] - 0.1;
    check(box(-wide, upper), 0, timed.fit(timed.centred, box(-wide, upper)).optimal_value());
    if (power < 9 || seed % 4 >= 2) continue;
    // The intercept is about offset times the first slope, so its ridge or radius acts on that slope alone.
    Vector reach = wide;
    reach[0] = std::abs(standard.optimum()[0]) / 2;
    const Problem held = timed.fit(timed.centred, box(-reach, reach));
    const double shift = held.optimum()[3] - offset * held.optimum()[0];
    check(ball(std::abs(shift)), 0, held.optimal_value());
    const double ridge_on_slope = -held.objective().gradient_at(held.optimum())[0] / (2 * held.optimum()[0]);
    const double ridge = ridge_on_slope / (offset * offset);
    check(euclidean(), ridge, held.optimal_value() + ridge * shift * shift);
  }
}

}  // namespace

TEST_CASE("an offset in a column does not change the least value") { check_offset(0); }

TEST_CASE("an offset in a column of much generated data does not change the least value" * long_run) {
  for (std::uint64_t seed = 1; seed < 60; ++seed) check_offset(seed);
}

TEST_CASE("an offset neither hides nor feigns separable labels") {
  for (const double offset : {1e5, 1e7, 1e9}) {
    INFO(offset);
    Timed timed(1, true);
    const Matrix raw = timed.shifted(offset, 0);
    timed.target = (timed.centred.row(0).array() > 0).cast<double>();
    check_mentions(refusal_of([&] { timed.fit(raw).optimum(); }), {"separable"});
    timed.target = (timed.centred.row(0).array() + 8 * normal_tile(1, 80, 9) > 0).cast<double>();
    CHECK(timed.fit(raw).optimal_value() ==
          doctest::Approx(timed.fit(timed.centred).optimal_value()).epsilon(1e-7));
  }
}

TEST_CASE("sparse data too wide to check is refused if a column has a large offset") {
  SparseRows rows;
  rows.cols = max_dense_dimension + 1;
  for (int i = 0; i < 60; ++i) {
    rows.columns.insert(rows.columns.end(), {0, 1});
    rows.values.insert(rows.values.end(), {1.7e9 + i, 1.0});
    rows.starts.push_back(std::ssize(rows.columns));
  }
  const Dataset data{sparse_data(rows), Vector::LinSpaced(60, 0, 1)};
  check_mentions(refusal_of([&] { Problem(least_squares(data), euclidean()).optimum(); }),
                 {"offset", "standardize"});
}

TEST_CASE("a smooth function that is written with kinks has its own derivatives at their ties") {
  for (const char* text :
       {"max(#, 0) + log(1 + exp(-abs(#)))", "max(0, #) + log(1 + exp(-abs(-#)))",
        "# - min(#, 0) + log(1 + exp(min(#, -#)))", "# + max(-#, 0) + log(1 + exp(-max(-#, #)))",
        "abs(max(#, 0)) + log(exp(-max(#, 0)) + exp(min(0, #)))"}) {
    for (const char* inner : {"x", "(-x)", "(x - y)", "(y - 2*x)", "(sin(x) - x*y - y)"}) {
      const auto with_inner = [&](const std::string& outer) {
        std::string whole;
        for (const char letter : outer) whole += letter == '#' ? std::string(inner) : std::string(1, letter);
        return of_formula(whole, 2);
      };
      INFO(text, " of ", inner);
      const auto kinked = with_inner(text);
      const auto plain = with_inner("log(1 + exp(#))");
      for (const Vector& at : {Vector{{0.0, 0.0}}, Vector{{0.5, -1.0}}, Vector{{-0.5, 1.0}}}) {
        CHECK(mismatch(kinked->gradient_at(at), plain->gradient_at(at)) < 1e-15);
        CHECK(mismatch(kinked->hessian(at), plain->hessian(at)) < 1e-15);
      }
    }
  }
  const Problem problem = formula_problem("max(x, 0) - 0.2*x + log(1 + exp(-abs(x)))", Vector::Zero(1));
  CHECK(problem.objective().gradient_at(problem.start())[0] == doctest::Approx(0.3));
  CHECK(problem.optimum()[0] == doctest::Approx(std::log(0.25)).epsilon(1e-14));
}

TEST_CASE("a true kink has finite slopes, and may be the optimum") {
  for (const char* text : {"sqrt(abs(x))", "sqrt(max(0, x))", "sqrt(max(-x, 0))", "abs(x)^0.7", "abs(x)^1.5"})
    CHECK_MESSAGE(of_formula(text, 1)->gradient_at(Vector::Zero(1))[0] == 0, text);
  CHECK(formula_problem("abs(x) + abs(x - y) + x^2 + y^2", Vector::Zero(2)).optimum().isZero(0));
  CHECK(Problem(of_formula("abs(x - 1) + (x - 1)^2", 1), euclidean(), {.optimum = Vector::Ones(1)})
            .optimality_residual() == 0);
}

TEST_CASE("the optimum of a formula does not depend on how far away the search starts") {
  struct Case {
    std::string text;
    std::vector<double> starts;
    double least;
  };
  const std::vector<Case> cases{{"log(exp(x) + exp(-x)) + log(cosh(y))", {0.5, 20, -40, 300}, std::log(2.0)},
                                {"log(exp(x + y) + exp(x - y) + exp(-2*x))", {3, 50, -150}, std::log(3.0)},
                                {"sqrt(1 + (x - 3)^2) + sqrt(1 + (x - y)^2)", {10, 1e4, -1e9}, 2},
                                {"exp(x) - x + cosh(y)", {30, -30, 300, -600}, 2},
                                {"exp(x) + exp(-x) - 2 + y^2", {1e-9, 1, 100}, 0},
                                {"1 + (x - 1)^4 + (x + y)^6", {2, 1e6}, 1},
                                {"x^20 + y^2", {1, 30}, 0},
                                {"x - log(x) + y^2", {1e-30, 1e12}, 1},
                                {"max(0, 1 - x)^2 + max(0, 2 + y)^3", {0, -1e5}, 0},
                                {"cosh(1e9*x - 1) + cosh(1e-9*y - 1)", {0, 1e-8}, 2},
                                {"1e-30*log(cosh(x - 1)) + 1e-30*cosh(y)", {0, 25}, 1e-30}};
  for (const Case& one : cases) {
    for (const double start : one.starts) {
      INFO(one.text, " from ", start);
      for (const auto& geometry :
           {euclidean(), ball(1e13), box(Vector::Constant(2, -1e13), Vector::Constant(2, infinity))}) {
        INFO(geometry->name());
        double found = infinity;
        CHECK(refusal_of([&] {
                found = formula_problem(one.text, Vector{{start, -start / 3}}, geometry).optimal_value();
              }) == "");
        CHECK(std::abs(found - one.least) <= (one.least == 0 ? 1e-15 : 1e-14 * one.least));
      }
    }
  }
  CHECK(std::abs(formula_problem("log(exp(x) + exp(-x))", Vector{{20.0}}).optimum()[0]) < 1e-15);
}

TEST_CASE("a function that only levels off has no optimum") {
  const auto half_open = box(Vector::Constant(2, -1), Vector::Constant(2, infinity));
  for (const char* text :
       {"exp(-x) + y^2", "1 + exp(-x - y) + (x - y)^2", "exp(-x - y) + (x - y)^2", "1/x + y^2",
        "-log(x) + y^2", "5 + 1/sqrt(x) + cosh(y)", "log(1 + exp(-x)) + log(1 + exp(x - 2*y))",
        "sqrt(1 + x^2) - x + y^2", "cosh(y) - x", "(x - y)^2 - x", "1e12*(x - 1)^2 - y"}) {
    for (const auto& geometry : {euclidean(), half_open}) {
      INFO(std::string(text), " on the ", geometry->name());
      check_mentions(refusal_of([&] { formula_problem(text, Vector{{1.0, 0.5}}, geometry).optimum(); }),
                     {"no minimum", "ball"});
    }
  }
  CHECK(formula_problem("exp(-x) + y^2", Vector::Zero(2), ball(50)).optimum()[0] == doctest::Approx(50));
}

TEST_CASE("partly separable labels have no optimum, unless other rows hold the line back") {
  const auto fit = [](const Matrix& features, const Vector& labels) {
    return Problem(logistic({dense_data(features), labels}), euclidean());
  };
  check_mentions(refusal_of([&] {
                   fit(Matrix{{0, 0, 1, 1, 1, 2}, {1, 1, 1, 1, 1, 1}}, Vector{{1, 1, 1, 0, 0, 0}}).optimum();
                 }),
                 {"no minimum", "separable", "ridge"});
  // Only the last two rows see the second feature. Both are sure, and they pull it opposite ways.
  CHECK(mismatch(fit(Matrix{{1, 1, 1, 20, -20}, {0, 0, 0, 1, 1}}, Vector{{1, 1, 0, 1, 0}}).optimum(),
                 Vector{{std::log(2.0), 0.0}}) < 1e-4);
}

TEST_CASE("a column of timestamps does not hide the others") {
  constexpr Index rows = 60;
  Matrix features = normal_tile(4, rows, 1);
  features.row(3).setOnes();
  const Vector target =
      features.transpose() * Vector{{1.0, 2.0, -1.0, 0.5}} + Vector(normal_tile(rows, 1, 2));
  const double least = Problem(least_squares({dense_data(features), target}), euclidean()).optimal_value();
  for (const double spread : {1e10, 1e7, 1e5, 1e3}) {
    Matrix raw = features;
    raw.row(0) = 1.7e12 + spread * raw.row(0).array();
    const auto objective = least_squares({dense_data(raw), target});
    for (const auto& geometry :
         {euclidean(), ball(1e10), box(Vector::Constant(4, -1e10), Vector::Constant(4, 1e10))}) {
      INFO(spread, " on the ", geometry->name());
      const std::string message = refusal_of([&] {
        CHECK(Problem(objective, geometry).optimal_value() == doctest::Approx(least).epsilon(1e-6));
      });
      if (!message.empty()) check_mentions(message, {"standardize"});
      CHECK((message.empty() || spread < 1e7));
    }
    const Vector first_column_only = Vector::Unit(4, 0) * raw.row(0).dot(target) / raw.row(0).squaredNorm();
    check_mentions(refusal_of([&] { Problem(objective, ball(100), {.optimum = first_column_only}); }),
                   {"not a minimum"});
  }
}

TEST_CASE("timestamps beside an intercept press against the ball") {
  const Outcome outcome = simulate("[problem]\ndata='" SOURCE_FOLDER "/tests/problems/milliseconds.csv'",
                                   {"problem.intercept=true", "problem.geometry=ball", "problem.radius=100",
                                    "run.steps=1", methods({"hybrid"})});
  CHECK(outcome.experiment.problem->optimal_value() == doctest::Approx(1.3021853184).epsilon(1e-9));
}

TEST_CASE("an L below the known one is named") {
  const std::string text = "[problem]\nQ=[[200,0],[0,1]]\nb=[1,1]\n[run]\nsteps=2\nmethods=['hybrid']";
  const auto notes = [&](const std::string& setting) {
    return read_experiment({.name = "test.toml", .text = text, .overrides = {setting}}, Command::compare)
        .notes;
  };
  check_mentions(notes("problem.L=1").at(0), {"problem.L = 1 is below 200"});
  CHECK(notes("problem.L=199.9").empty());
  CHECK(notes("problem.L=500").empty());
}

TEST_CASE("wide data is solved without a dense Hessian" * long_run) {
  const SyntheticData data = synthetic_data(20, 1200, 1);
  const Dataset labelled{dense_data(data.transposed), (data.target.array() > 0).cast<double>()};
  const auto objective = std::make_shared<Watched>(logistic(labelled, 0.01));
  for (const auto& geometry : {euclidean(), ball(0.1)})
    CHECK(Problem(objective, geometry).optimality_residual() < 1e-12);
  CHECK(objective->hessians == 0);

  // Two equal rows with opposite labels leave the others separable. With all rows paired so, none is.
  Matrix paired = data.transposed;
  const Vector labels = Vector::NullaryExpr(20, [](Index i) { return static_cast<double>(i % 2); });
  for (Index i = 0; i < 20; i += 2) {
    paired.col(i + 1) = paired.col(i);
    const std::string message =
        refusal_of([&] { Problem(logistic({dense_data(paired), labels}), euclidean()).optimum(); });
    CHECK((message.find("separable") != std::string::npos) == (i < 18));
  }
}

TEST_CASE("a claimed optimum of generated data is one") { check_generated(0, 25); }

TEST_CASE("a claimed optimum of much generated data is one" * long_run) { check_generated(25, 10'000); }

}  // namespace mirrorflow::testing
