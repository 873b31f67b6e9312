#include "../support.hpp"
#include <mirrorflow/lib/random/keyed_normals.hpp>

namespace mirrorflow::testing {

namespace {

Tile keyed_tile(std::uint64_t seed, Index first_path, Index width, Index columns, std::uint64_t first,
                std::uint64_t second) {
  const KeyedNormals normals(seed, first_path, width, Purpose::bridge);
  Tile tile(width, columns);
  normals.fill(normals.key(first, second), tile, 1);
  return tile;
}

}  // namespace

TEST_CASE("a keyed normal depends on its path, key and column, and not on the tile") {
  const Tile wide = keyed_tile(3, 0, 256, 22, 5, 6);
  for (Index width = 1; width <= 72; ++width) {
    const Index columns = 2 + 2 * (width % 11);
    CHECK((keyed_tile(3, width, width, columns, 5, 6) == wide.block(width, 0, width, columns)).all());
  }
  const KeyedNormals normals(3, 0, 11, Purpose::bridge);
  std::vector<KeyedNormals::Key> keys;
  for (std::uint64_t lane = 0; lane < 11; ++lane) keys.push_back(normals.key(5, lane));
  Tile by_lane(11, 10);
  normals.fill(keys, by_lane, 1);
  for (Index lane = 0; lane < 11; ++lane)
    CHECK((by_lane.row(lane) == keyed_tile(3, lane, 1, 10, 5, lane)).all());
}

TEST_CASE("keyed normals are the same on every processor") {
  const Tile expected{{-1.4898996163369791, 1.76907743420189, 0.31499165440341104, -0.35678678597971542}};
  CHECK((keyed_tile(1, 2, 1, 4, 3, 4) == expected).all());
}

TEST_CASE("keyed normals are normal, and independent across keys, columns, seeds and paths") {
  constexpr Index width = 32;
  constexpr Index columns = 1 << 13;
  const Tile base = keyed_tile(0, 0, width, columns, 0, 0);
  const auto check_zero = [](const Tile& terms) {
    check_mean(Moments::of({terms.data(), static_cast<std::size_t>(terms.size())}), 0);
  };
  const auto check_apart = [&](const Tile& a, const Tile& b) {
    check_zero(a * b);
    check_zero((a.square() - 1) * (b.square() - 1));
  };
  check_zero(base);
  check_zero(base.square() - 1);
  check_zero(base.square().square() - 3);
  check_zero((base.abs() > 3).cast<double>() - std::erfc(3 / std::sqrt(2.0)));
  check_apart(base.leftCols(columns - 1), base.rightCols(columns - 1));
  check_apart(base, keyed_tile(1, 0, width, columns, 0, 0));
  check_apart(base, keyed_tile(0, 0, width, columns, 1, 0));
  check_apart(base, keyed_tile(0, 0, width, columns, 0, 1));

  // A weak mixer would tie each pair of paths with a sign of its own, which a mean over pairs hides.
  for (const Matrix& values : {Matrix(base), Matrix((base.square() - 1) / std::sqrt(2.0))}) {
    std::vector<double> squared_scores;
    for (Index a = 0; a < width; ++a) {
      for (Index b = 0; b < a; ++b)
        squared_scores.push_back(std::pow(values.row(a).dot(values.row(b)), 2) / columns);
    }
    check_mean(Moments::of(squared_scores), 1);
  }
}

}  // namespace mirrorflow::testing
