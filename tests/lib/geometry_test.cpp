#include "../support.hpp"
#include <mirrorflow/lib/tile/finite_difference.hpp>

namespace mirrorflow::testing {
namespace {

constexpr Index set_size = 5;
constexpr Index width = 19;

std::vector<std::shared_ptr<const Geometry>> all_geometries() {
  return {euclidean(), ball(2), box(Vector::Constant(set_size, -0.5), Vector::LinSpaced(set_size, 0.1, 2)),
          simplex()};
}

Tile primal(const Geometry& geometry, const Tile& y) {
  Tile w = y;
  geometry.to_primal(y, w);
  return w;
}

Tile dual(const Geometry& geometry, const Tile& x) {
  Tile y = x;
  geometry.to_dual(x, y);
  return y;
}

}  // namespace

TEST_CASE("every geometry keeps the invariants") {
  for (const auto& pointer : all_geometries()) {
    const Geometry& geometry = *pointer;
    INFO(geometry.name());
    const Tile y = normal_tile(width, set_size, 1);
    const Tile other_y = normal_tile(width, set_size, 2);
    const Tile v = normal_tile(width, set_size, 3);
    const Tile w = primal(geometry, y);
    const Tile u = primal(geometry, other_y);
    const Tile u_dual = dual(geometry, u);

    // The mirror map lands in the set, and undoes the gradient of h.
    for (Index lane = 0; lane < width; ++lane) CHECK(geometry.contains(w.row(lane)));
    CHECK(mismatch(primal(geometry, u_dual), u) < 1e-14);
    Tile canonical = y;
    geometry.canonical_dual({w, y}, canonical);
    CHECK(mismatch(canonical, dual(geometry, w)) < 1e-14);

    // The coupling is its definition, whichever dual stands for u, and h is 1-strongly convex.
    const Lanes coupling = geometry.coupling({u, u_dual}, {w, y});
    CHECK(mismatch(coupling, geometry.Geometry::coupling({u, u_dual}, {w, y})) < 1e-13);
    CHECK(mismatch(coupling, geometry.coupling({u, other_y}, {w, y})) < 1e-13);
    CHECK(geometry.coupling_to(u.row(4), u_dual.row(4), {w, y})[4] ==
          doctest::Approx(coupling[4]).epsilon(1e-13));
    CHECK((dot(v, Tile(u - w)).square() <= 2 * coupling * geometry.dual_norm_squared(v) + 1e-13).all());

    Tile slope = y;
    Tile expected = y;
    geometry.primal_slope({w, y}, v, slope);
    geometry.Geometry::primal_slope({w, y}, v, expected);
    CHECK(mismatch(slope, expected) < 1e-8);
    geometry.dual_slope(w, v, slope);
    geometry.Geometry::dual_slope(w, v, expected);
    CHECK(mismatch(slope, expected) < 1e-5);
    const Vector variances = Vector::LinSpaced(set_size, 1, 3);
    CHECK(mismatch(geometry.noise_trace({w, y}, variances),
                   geometry.Geometry::noise_trace({w, y}, variances)) < 1e-8);

    // L bounds the curvature in the geometry's norm.
    const Matrix factor = normal_tile(set_size, set_size, 4);
    const Problem problem(quadratic(factor.transpose().lazyProduct(factor), normal_tile(set_size, 1, 5)),
                          pointer);
    Tile bend = y;
    problem.objective().curvature(w, Tile(u - w), bend);
    CHECK((dot(bend, Tile(u - w)) / 2 <= problem.smoothness() * coupling + 1e-12).all());
    CHECK(problem.optimality_residual() < 1e-12);
    CHECK((problem.gap(w) > 0).all());
  }
}

TEST_CASE("the entropy does not overflow") {
  const Tile y = Matrix{{1000.0, 1000.0, -1000.0}};
  const Tile w = primal(*simplex(), y);
  CHECK(mismatch(w, Matrix{{0.5, 0.5, 0.0}}) == 0);
  CHECK(dot(y, w)[0] - simplex()->potential(w)[0] == doctest::Approx(1000 + std::log(2.0)).epsilon(1e-15));
  const Tile vertex = Matrix{{1.0, 0.0, 0.0}};
  CHECK(simplex()->coupling({vertex, dual(*simplex(), vertex)}, {w, y})[0] ==
        doctest::Approx(std::log(2.0)).epsilon(1e-12));
}

TEST_CASE("the simplex keeps logarithms where entries underflow") {
  const Tile x_dual = Matrix{{0.0, -2000.0}};
  const Tile y = Matrix{{5.0, -1996.0}};
  const Tile x = primal(*simplex(), x_dual);
  const Tile w = primal(*simplex(), y);
  Tile out = x;
  simplex()->dual_of_mix(Tile(0.75 * x + 0.25 * w), 0.25, {x, x_dual}, {w, y}, out);
  CHECK(out(1) == doctest::Approx(-2000 + std::log(0.75 + 0.25 / std::exp(1.0))).epsilon(1e-14));

  // An entry that only the mix takes below the limit has no kept dual to read.
  const Tile tiny = Matrix{{1.0, 2e-290}};
  const Tile stale = Matrix{{7.0, 7.0}};
  simplex()->dual_of_mix(Tile(0.25 * tiny + 0.75 * w), 0.75, {tiny, stale}, {w, y}, out);
  CHECK(out(1) == doctest::Approx(std::log(0.5e-290)).epsilon(1e-14));
}

TEST_CASE("the simplex's short cut is its mirror step, and declines where weights leave the range") {
  const Tile dual = 3 * normal_tile(43, 5, 1);
  const Tile x = primal(*simplex(), dual);
  const Tile gradient = normal_tile(43, 5, 2);
  Tile out = x;
  REQUIRE(simplex()->descend(x, gradient, 2.5, out));
  CHECK((out / primal(*simplex(), Tile(dual - 2.5 * gradient)) - 1).abs().maxCoeff() < 1e-13);
  for (const Tile& steep : {Tile(300 * gradient), Tile(gradient + 800), Tile(gradient - 800)}) {
    out = x;
    CHECK_FALSE(simplex()->descend(x, steep, 1, out));
    CHECK((out == x).all());
  }
}

}  // namespace mirrorflow::testing
