#include "../support.hpp"
#include <mirrorflow/lib/geometry.hpp>
#include <mirrorflow/lib/objectives/envelope.hpp>

namespace mirrorflow::testing {
namespace {

TEST_CASE("an envelope of two pieces is Huber's function") {
  const auto huber = envelope({Matrix{{1.0}, {-1.0}}, Vector::Constant(2, 0), 1, 0});
  for (const double x : {-3.0, -0.5, 0.0, 0.25, 7.0}) {
    const Vector at = Vector::Constant(1, x);
    CHECK(huber->value_at(at) ==
          doctest::Approx(std::abs(x) < 1 ? x * x / 2 : std::abs(x) - 0.5).epsilon(1e-14));
    CHECK(huber->gradient_at(at)[0] == doctest::Approx(std::clamp(x, -1.0, 1.0)).epsilon(1e-14));
  }
}

TEST_CASE("any envelope is in its class") {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    const auto size = static_cast<Index>(1 + seed % 5);
    const auto pieces = static_cast<Index>(2 + seed);
    Matrix slopes = normal_tile(pieces, size, seed);
    slopes.row(1) = slopes.row(0);
    const double mu = 0.25 * static_cast<double>(seed % 3);
    const auto f = envelope({slopes, 0.3 * normal_tile(pieces, 1, 100 + seed), 2, mu});
    const Matrix points = normal_tile(size, 20, 200 + seed);
    for (Index i = 1; i < points.cols(); ++i) {
      const Vector from = points.col(i - 1);
      const Vector move = std::pow(0.5, i % 8) * points.col(i);
      const Vector bend = f->gradient_at(from + move) - f->gradient_at(from) - mu * move;
      const double bound = f->value_at(from) + f->gradient_at(from).dot(move) + mu / 2 * move.squaredNorm() +
                           bend.squaredNorm() / (2 * (2 - mu));
      CHECK(f->value_at(from + move) >= bound - 1e-13);
    }
  }
}

TEST_CASE("a hull projects as the box with those corners does") {
  const auto square = hull(Matrix{{0.0, 0.0}, {1.0, 0.0}, {0.0, 1.0}, {1.0, 1.0}, {0.5, 0.5}, {1.0, 1.0}});
  const Matrix points = 2 * normal_tile(2, 200, 1);
  for (const auto& point : points.colwise())
    CHECK(mismatch(square->primal_of(point), Vector(point.cwiseMax(0).cwiseMin(1))) < 1e-14);
}

}  // namespace
}  // namespace mirrorflow::testing
