#include "../support.hpp"
#include <mirrorflow/lib/linalg/linear_algebra.hpp>

namespace mirrorflow::testing {

TEST_CASE("factorizations neither depend on the program's cache sizes nor change them") {
  const auto sizes = [] {
    return std::array{Eigen::l1CacheSize(), Eigen::l2CacheSize(), Eigen::l3CacheSize()};
  };
  const auto detected = sizes();
  const Matrix root = normal_tile(200, 600, 1).matrix();
  std::vector<Vector> solutions;
  for (const std::ptrdiff_t first_level : {4 << 10, 128 << 10}) {
    Eigen::setCpuCacheSizes(first_level, 4 * first_level, 16 * first_level);
    const auto own = sizes();
    solutions.push_back(Cholesky::of(outer_square(root)).value().solve(root.col(0)));
    CHECK(sizes() == own);
  }
  Eigen::setCpuCacheSizes(detected[0], detected[1], detected[2]);
  CHECK(solutions[0] == solutions[1]);
}

}  // namespace mirrorflow::testing
