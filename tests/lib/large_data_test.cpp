// Large data and matrices are shared among threads, in parts that must not show in the result.
#include "../support.hpp"
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/linalg/product.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <random>

namespace mirrorflow::testing {
namespace {

Tile on_any_threads(const std::function<Tile()>& work) {
  std::array<Tile, 2> found;
  with_threads(1, [&] { found[0] = work(); });
  with_threads(3, [&] { found[1] = work(); });
  CHECK((found[0] == found[1]).all());
  return found[0];
}

std::shared_ptr<const DataMatrix> without_zeros(const Matrix& features) {
  SparseRows rows;
  rows.cols = features.cols();
  for (Index i = 0; i < features.rows(); ++i) {
    for (Index j = 0; j < features.cols(); ++j) {
      if (features(i, j) == 0) continue;
      rows.columns.push_back(static_cast<std::int32_t>(j));
      rows.values.push_back(features(i, j));
    }
    rows.starts.push_back(std::ssize(rows.values));
  }
  return sparse_data(std::move(rows));
}

}  // namespace

TEST_CASE("a logistic loss on many rows has the values of its formulas") {
  std::mt19937 random(5);
  for (int trial = 0; trial < 8; ++trial) {
    const auto d = static_cast<Index>(32 + random() % 60);
    const auto rows = static_cast<Index>((trial == 3 ? 2'200'000 : 500'000) + random() % 500'000) / d;
    const Index width = std::array{1, 3, 8, 1}[trial % 4];
    INFO(rows, " x ", d, ", width ", width);
    Tile features = normal_tile(rows, d, trial);
    if (trial >= 4) features = (features.abs() > 0.8).select(features, 0.0);
    const Vector labels = normal_tile(1, rows, 99).row(0).sign();
    const auto loss = logistic({without_zeros(features), labels}, 0.25);
    const Tile x = 0.2 * normal_tile(width, d, 7);
    const Tile gradients = on_any_threads([&] {
      Tile out = x;
      loss->gradient(x, out);
      return out;
    });
    const Tile values = on_any_threads([&] { return Tile(loss->value(x)); });

    const Vector point = x.row(width - 1);
    const Eigen::ArrayXd odds = (-labels.array() * features.matrix().lazyProduct(point).array()).exp();
    const Vector slopes = -labels.array() * odds / (1 + odds) / static_cast<double>(rows);
    const Vector expected = features.matrix().transpose().lazyProduct(slopes) + 0.5 * point;
    CHECK(mismatch(gradients.row(width - 1).transpose(), expected) < 1e-13);
    CHECK(values(width - 1) == doctest::Approx(odds.log1p().mean() + point.squaredNorm() / 4).epsilon(1e-13));

    const Matrix hessian = on_any_threads([&] { return Tile(loss->hessian(point)); });
    Vector bend(d);
    loss->curvature(as_tile(point), as_tile(expected), into(bend));
    CHECK(mismatch(bend, hessian.lazyProduct(expected)) < 1e-13);
  }
}

TEST_CASE("the smoothness of a loss is the largest eigenvalue of its Hessian at zero, in any shape") {
  for (const auto& [rows, d] : {std::pair(3000, 40), {30, 300}, {5, 1}, {2, 7}}) {
    const Vector labels = Vector::LinSpaced(rows, -1, 1.01).array().sign();
    const auto loss = logistic({dense_data(normal_tile(d, rows, 3)), labels}, 0.1);
    CHECK(loss->curvature_bound().value().largest ==
          doctest::Approx(eigenvalues(loss->hessian(Vector::Zero(d))).maxCoeff()).epsilon(1e-11));
  }
}

TEST_CASE("few lanes times a large matrix") {
  for (const auto& [width, size] : {std::pair(1, 389), {3, 700}}) {
    const PackedMatrix matrix(normal_tile(size, size, 1));
    const Tile x = normal_tile(width, size, 2);
    const Vector shift = Vector::LinSpaced(size, 0, 1);
    const Tile found = on_any_threads([&] {
      Tile out = x;
      matrix.multiply(x, shift, out);
      return out;
    });
    CHECK(mismatch(found, x.matrix().lazyProduct(matrix.matrix()).rowwise() + shift.transpose()) < 1e-12);
  }
}

}  // namespace mirrorflow::testing
