#include "../support.hpp"
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/problem.hpp>

namespace mirrorflow::testing {

namespace {

/// The sum of one function over the variables. Its Hessian comes from differences, as a user's would.
class Separable final : public Objective {
 public:
  using Function = std::function<double(double)>;
  Separable(Function value, Function slope, Index size)
      : value_(std::move(value)), slope_(std::move(slope)), size_(size) {}
  Index dimension() const override { return size_; }
  Lanes value(TileIn x) const override { return x.unaryExpr(value_).rowwise().sum(); }
  void gradient(TileIn x, TileOut out) const override { out = x.unaryExpr(slope_); }

 private:
  Function value_;
  Function slope_;
  Index size_;
};

std::shared_ptr<const Objective> separable(Separable::Function value, Separable::Function slope,
                                           Index size = 1) {
  return std::make_shared<Separable>(std::move(value), std::move(slope), size);
}

/// Wells near -1 and 1, of which a positive tilt lowers the first.
std::shared_ptr<const Objective> double_well(double tilt) {
  return separable([=](double u) { return std::pow(u * u - 1, 2) + tilt * u; },
                   [=](double u) { return 4 * u * (u * u - 1) + tilt; });
}

void check_unsolved(const Problem& problem, const std::vector<std::string>& cause) {
  REQUIRE_FALSE(problem.is_solved());
  check_mentions(problem.why_unsolved(), cause);
  const TileIn x = as_tile(problem.start());
  const std::vector<std::function<void()>> needs{[&] { problem.optimum(); },
                                                 [&] { problem.optimum_dual(); },
                                                 [&] { problem.optimum_gradient(); },
                                                 [&] { problem.optimal_value(); },
                                                 [&] { problem.optimality_residual(); },
                                                 [&] { problem.gap(x); },
                                                 [&] { problem.gap(x, x); },
                                                 [&] { problem.gap_resolution(1e-9); },
                                                 [&] { problem.coupling({x, x}); },
                                                 [&] { problem.rotated().optimum(); }};
  for (const auto& need : needs) CHECK(refusal_of(need) == problem.why_unsolved());
  const Tile points = normal_tile(5, problem.dimension(), 1);
  CHECK(mismatch(problem.value(points), problem.objective().value(points)) == 0);
  CHECK(problem.value_scale(points).allFinite());
}

}  // namespace

TEST_CASE("a problem without a minimum has values, and refuses what needs x*") {
  const Problem labels(logistic({dense_data(Matrix{{-2.0, -1.0, 1.0, 2.0}}), Vector{{0.0, 0.0, 1.0, 1.0}}}),
                       euclidean());
  check_unsolved(labels, {"no minimum", "separable", "ridge"});
  CHECK(labels.smoothness() == doctest::Approx(2.5 / 4));
  CHECK_FALSE(labels.about_local_minimum());

  const auto exponential = [](double u) { return std::exp(u); };
  check_unsolved(Problem(separable(exponential, exponential), euclidean()), {"no minimum", "ball"});
  check_unsolved(Problem(quadratic(Matrix::Zero(2, 2), Vector{{3.0, 4.0}}), euclidean()), {"no minimum"});
}

TEST_CASE("a problem without curvature may be solved, and refuses only L") {
  const auto linear = quadratic(Matrix::Zero(2, 2), Vector{{3e-6, 4e-6}});
  const Problem problem(linear, ball(1));
  CHECK(mismatch(problem.optimum(), Vector{{0.6, 0.8}}) < 1e-12);
  CHECK_FALSE(problem.has_smoothness());
  check_mentions(refusal_of([&] { problem.smoothness(); }), {"no curvature", "problem.L"});
  CHECK(Problem(linear, ball(1), {.smoothness = 2}).smoothness() == 2);
  CHECK(Problem(linear, ball(1), {.optimum = Vector{{0.6, 0.8}}}).is_solved());
  check_mentions(refusal_of([&] { Problem(linear, ball(1), {.optimum = Vector{{0.8, 0.6}}}); }),
                 {"not a minimum"});
  check_mentions(refusal_of([&] { Problem(linear, ball(1), {.smoothness = 0}); }), {"positive L"});
}

TEST_CASE("an indefinite Q is unsolved until its optimum is given") {
  const auto saddle = quadratic(Matrix{{1.0, 0.0}, {0.0, -3.0}}, Vector::Zero(2));
  const Problem problem(saddle, ball(1));
  check_unsolved(problem, {"eigenvalue -3", "not convex", "problem.optimum"});
  CHECK(problem.smoothness() == 3);
  // Half the difference of the vertices has 1-norm 1 and the curvature -1/2.
  CHECK(Problem(saddle, simplex()).smoothness() >= 0.5);

  const Problem told(saddle, ball(1), {.optimum = Vector{{0.0, 1.0}}});
  CHECK(told.gap(as_tile(told.start()))[0] == doctest::Approx(1.5));
  CHECK_FALSE(told.is_certified());
  check_mentions(refusal_of([&] { Problem(saddle, ball(1), {.optimum = Vector::Zero(2)}); }),
                 {"not a minimum", "saddle"});
}

TEST_CASE("a local minimum is not passed off as the optimum") {
  const Vector start{{0.3}};
  const Problem problem(double_well(0.2), euclidean(), {.start = start});
  check_unsolved(problem, {"not convex", "local search", "problem.optimum = [0.97"});
  const Problem local = problem.about_local_minimum().value();
  CHECK(std::abs(local.objective().gradient_at(local.optimum())[0]) < 1e-9);
  CHECK(local.smoothness() == problem.smoothness());

  CHECK(Problem(double_well(0), euclidean(), {.start = start, .optimum = Vector{{-1.0}}}).optimal_value() ==
        0);
  check_mentions(
      refusal_of([&] { Problem(double_well(0), euclidean(), {.start = start, .optimum = Vector{{0.8}}}); }),
      {"not a minimum"});
  const Problem on_top(double_well(0), euclidean());
  check_unsolved(on_top, {"saddle or a maximum", "not convex"});
  CHECK_FALSE(on_top.about_local_minimum());
}

TEST_CASE("curvature off the set, or where f has no value, does not count against it") {
  const auto entropy =
      separable([](double u) { return u * std::log(u); }, [](double u) { return std::log(std::abs(u)) + 1; });
  CHECK(Problem(entropy, euclidean(), {.start = Vector{{2.0}}}).optimum()[0] ==
        doctest::Approx(std::exp(-1.0)));

  /// |x|^2 - 2 (x1 + x2)^2, whose second term is constant on the simplex.
  struct BentAcross final : Objective {
    Index dimension() const override { return 2; }
    Lanes value(TileIn x) const override {
      return x.square().rowwise().sum() - 2 * x.rowwise().sum().square();
    }
    void gradient(TileIn x, TileOut out) const override { out = (2 * x).colwise() - 4 * x.rowwise().sum(); }
  };
  const Problem problem(std::make_shared<BentAcross>(), simplex(), {.start = Vector{{0.2, 0.8}}});
  CHECK(problem.optimum()[0] == doctest::Approx(0.5));
}

TEST_CASE("random convex problems are solved, and random indefinite ones are not") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    INFO("seed ", seed);
    const auto size = static_cast<Index>(2 + seed % 4);
    const Matrix root = normal_tile(size + 1, size, seed).matrix();
    const Vector b = normal_tile(size, 1, seed + 100).matrix();
    const Tile points = normal_tile(7, size, seed + 200);
    Matrix q = root.transpose() * root;
    const Problem convex(quadratic(q, b, 3), seed % 2 == 0 ? euclidean() : ball(0.5));
    CHECK(mismatch(convex.value(points), Lanes(convex.gap(points) + convex.optimal_value())) == 0);
    CHECK(mismatch(convex.value(points), convex.objective().value(points)) < 1e-10);

    const auto rounded_vee = separable([](double u) { return std::hypot(1, u - 1); },
                                       [](double u) { return (u - 1) / std::hypot(1, u - 1); }, size);
    CHECK(Problem(rounded_vee, euclidean(), {.start = 30 * b}).why_unsolved() == "");

    q(0, 0) = -0.1;
    check_unsolved(Problem(quadratic(q, b), ball(1)), {"not convex"});
  }
}

}  // namespace mirrorflow::testing
