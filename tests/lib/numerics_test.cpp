#include "../../apps/bench/normal_scores.hpp"
#include "../support.hpp"
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/linalg/product.hpp>
#include <mirrorflow/lib/system/parallel.hpp>
#include <mirrorflow/lib/tile/lane_solve.hpp>
#include <mirrorflow/lib/tile/tile_math.hpp>

#include <numeric>

namespace mirrorflow::testing {

TEST_CASE("tile functions match the standard library, also at the extremes") {
  using Function = void (*)(TileIn, TileOut);
  const std::vector<std::pair<Function, Op>> functions{
      {tile_math::exp, Op::exp},     {tile_math::log, Op::log},     {tile_math::sin, Op::sin},
      {tile_math::cos, Op::cos},     {tile_math::tan, Op::tan},     {tile_math::sinh, Op::sinh},
      {tile_math::cosh, Op::cosh},   {tile_math::tanh, Op::tanh},   {tile_math::asin, Op::asin},
      {tile_math::acos, Op::acos},   {tile_math::atan, Op::atan},   {tile_math::asinh, Op::asinh},
      {tile_math::acosh, Op::acosh}, {tile_math::atanh, Op::atanh}, {tile_math::sqrt, Op::sqrt}};
  Tile x = normal_tile(203, 3, 1);
  x.col(1) *= 100;
  x.col(2).head(17) << 0, 1, -1, 1e-310, 1e-20, -1e-20, 709.7, 709.9, -707.9, 1e6, 1e22, 1e300, -1e300,
      infinity, -infinity, not_a_number, -720;
  Tile out = x;
  for (const auto& entry : functions) {
    entry.first(x, out);
    for (Index i = 0; i < x.size(); ++i) {
      const double expected = operation(entry.second).value(x(i), 0);
      const bool agrees = std::isfinite(expected)
                              ? std::abs(out(i) - expected) <= 2e-15 * std::abs(expected) + 4e-308
                              : out(i) == expected || (std::isnan(expected) && std::isnan(out(i)));
      CHECK_MESSAGE(agrees, "operation ", static_cast<int>(entry.second), " of ", x(i), " gives ", out(i),
                    ", not ", expected);
    }
  }
  tile_math::exp(Tile(Tile::Constant(9, 1, -720)), TileOut(out.data(), 9, 1));
  CHECK(out.col(0).head(9).isZero(0));
}

TEST_CASE("exp and log are within two units of the last place over their whole range") {
  Tile x(20'003, 1);
  RandomStreams(8, 0, 1, Purpose::probing).uniforms({x.data(), 1, x.size()});
  for (const double reach : {1e-9, 1.0, 707.0}) {
    const Tile exponents = reach * (2 * x - 1);
    Tile powers = x;
    Tile logarithms = x;
    tile_math::exp(exponents, powers);
    tile_math::log(powers, logarithms);
    double worst = 0;
    for (Index i = 0; i < x.size(); ++i) {
      worst = std::max({worst, std::abs(powers(i) / std::exp(exponents(i)) - 1),
                        std::abs(logarithms(i) / std::log(powers(i)) - 1)});
    }
    CHECK(worst <= 2 * epsilon);
  }
}

TEST_CASE("lanewise loops agree with Eigen in every kind of lane group") {
  const Tile x = normal_tile(5 * pack_size + 3, 7, 9);
  const Lanes shift = normal_tile(x.rows(), 1, 10);
  Tile out = x;
  const auto update = [](auto& totals, auto v, auto by) {
    totals[0] += v * by;
    return v - by;
  };
  const Lanes sums = fold_and_map<1>(out, {1}, update, out, shift)[0];
  CHECK(mismatch(sums, 1 + x.rowwise().sum() * shift) < 1e-14);
  CHECK((out == x.colwise() - shift).all());
  CHECK(mismatch(squared_norm(x), x.square().rowwise().sum()) < 1e-14);
  CHECK((largest(x) == x.rowwise().maxCoeff()).all());
}

TEST_CASE("products match Eigen's at every width and shape") {
  for (const Index width : {1, 3, 8, 24, 43, 64}) {
    for (const Index cols : {1, 5, 6, 13}) {
      const Tile x = normal_tile(width, 7, 2);
      const Matrix matrix = normal_tile(7, cols, 3);
      const Matrix transposed = matrix.transpose();
      Tile out(width, cols);
      for (const MatrixView& factor : {view(matrix), view(transposed).transposed()}) {
        multiply(x, factor, out);
        CHECK(mismatch(out, x.matrix().lazyProduct(matrix)) < 1e-14);
        add_product(x, factor, out);
        CHECK(mismatch(out, 2 * x.matrix().lazyProduct(matrix)) < 1e-14);
      }
      const Vector shift = normal_tile(cols, 1, 4);
      PackedMatrix(matrix).multiply(x, shift, out);
      CHECK(mismatch(out - repeated(shift, width), x.matrix().lazyProduct(matrix)) < 1e-14);
    }
  }
}

TEST_CASE("decompositions hold across the blocks that threads share, with the same bytes on one thread") {
  for (const Index size : {1, 2, 3, 193, 400}) {
    CAPTURE(size);
    const Matrix factor = normal_tile(size, size + 2, 6) / std::sqrt(static_cast<double>(size));
    const Vector probe = normal_tile(size, 1, 7);
    const Matrix square = outer_square(factor);
    const Vector image = square * probe;
    CHECK(mismatch(image, factor * Vector(factor.transpose() * probe)) < 1e-13);

    const auto decomposed = [&](int threads) {
      Matrix results(size, 2);
      with_threads(threads, [&] {
        const Tridiagonal reduced(square);
        const Matrix axes = reduced.axes();
        const Vector turned = axes.transpose() * probe;
        Vector product = reduced.diagonal().cwiseProduct(turned);
        product.head(size - 1) += reduced.beside().cwiseProduct(turned.tail(size - 1));
        product.tail(size - 1) += reduced.beside().cwiseProduct(turned.head(size - 1));
        results.col(0) = axes * product;
        results.col(1) = square * Cholesky::of(square).value().solve(image);
      });
      return results;
    };
    const Matrix results = decomposed(3);
    CHECK(mismatch(results, image.replicate(1, 2)) < 1e-13);
    CHECK(results == decomposed(1));

    Matrix indefinite = square;
    indefinite(size - 1, size - 1) = -1;
    CHECK_FALSE(Cholesky::of(indefinite).has_value());
  }
}

TEST_CASE("each lane solves its own system, also with a zero pivot") {
  Tile matrices = normal_tile(11, 9, 4);
  matrices.col(0).setZero();
  const Tile original = matrices;
  const Tile right_sides = normal_tile(11, 3, 5);
  Tile solutions = right_sides;
  solve_in_lanes(matrices, solutions);
  for (Index lane = 0; lane < 11; ++lane) {
    const Matrix matrix = Tile(original.row(lane)).reshaped(3, 3);
    CHECK(mismatch(matrix.lazyProduct(solutions.row(lane).matrix().transpose()),
                   right_sides.row(lane).transpose()) < 1e-12);
  }
}

TEST_CASE("normals have the right moments and tails, and are independent") {
  for (const auto& entry : normal_scores(5e6, 0))
    CHECK_MESSAGE(std::abs(entry.second) < 4, entry.first, " is off by ", entry.second);
}

TEST_CASE("a path's normals depend neither on its tile nor on how they are drawn") {
  Tile wide(72, 21);
  RandomStreams(5, 0, 72, Purpose::increments).normals(wide);
  RandomStreams single(5, 37, 1, Purpose::increments);
  Tile row(1, 21);
  for (Index first = 0; first < 21; first += 3) single.normals(TileOut(row).columns(first, 3));
  CHECK((row == wide.row(37)).all());

  const Tile many = normal_tile(8, 1000, 5);
  RandomStreams alone(5, 3, 1, Purpose::probing);
  for (Index first = 0; const Index count : {129, 3, 256, 65, 300, 247}) {
    Tile part(1, count);
    alone.normals(part);
    CHECK((part == many.block(3, std::exchange(first, first + count), 1, count)).all());
  }
}

TEST_CASE("merged moments and quantiles equal those of the whole sample") {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const auto count = static_cast<Index>(2 + 7 * seed);
    const Tile centred = normal_tile(1, count, seed);
    Tile sample = centred + 1e9;
    const Tile exact = sample - 1e9;
    const std::span<double> values(sample.data(), count);
    Moments merged = Moments::of(values.first(seed));
    merged.merge(Moments::of(values.subspan(seed)));
    CHECK(merged.count == count);
    CHECK(std::abs(merged.mean - 1e9 - exact.mean()) < 3e-7);
    CHECK(std::abs(merged.deviation() -
                   std::sqrt((exact - exact.mean()).square().sum() / static_cast<double>(count - 1))) < 1e-6);
    const auto band = band_quantiles(values);
    std::ranges::sort(values);
    CHECK(band[1] == std::midpoint(values[(count - 1) / 2], values[count / 2]));
    const double rank = 0.95 * static_cast<double>(count - 1);
    const auto below = static_cast<std::size_t>(rank);
    CHECK(band[2] == std::lerp(values[below], values[below + 1], rank - std::floor(rank)));
    CHECK(band[0] <= band[1]);

    sample = centred.round();
    const double median = band_quantiles(values)[1];
    std::ranges::sort(values);
    CHECK(median == std::midpoint(values[(count - 1) / 2], values[count / 2]));
  }
  std::array values{4.0, not_a_number, 1.0, infinity, 2.0, 3.0, 5.0};
  CHECK(Moments::of(values).count == 5);
  CHECK(Moments::of(values).mean == 3);
  CHECK(band_quantiles(values)[0] == doctest::Approx(1.2));
  CHECK(band_quantiles(values)[2] == doctest::Approx(4.8));
}

}  // namespace mirrorflow::testing
