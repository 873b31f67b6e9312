#include <mirrorflow/lib/tile/lane_solve.hpp>

namespace mirrorflow {

void solve_in_lanes(TileOut matrices, TileOut right_sides) {
  const Index size = right_sides.cols();
  const auto entry = [&](Index i, Index j) { return matrices.col(j * size + i); };
  for (Index j = 0; j < size; ++j) {
    for (Index i = j + 1; i < size; ++i) {
      if ((entry(i, j) == 0).all()) continue;
      const Lanes length = (entry(j, j).square() + entry(i, j).square()).sqrt();
      const Lanes cosine = (length > 0).select(entry(j, j) / length, 1.0);
      const Lanes sine = (length > 0).select(entry(i, j) / length, 0.0);
      const auto rotate = [&](auto upper, auto lower) {
        const Lanes old = upper;
        upper = cosine * old + sine * lower;
        lower = cosine * lower - sine * old;
      };
      for (Index k = j; k < size; ++k) rotate(entry(j, k), entry(i, k));
      rotate(right_sides.col(j), right_sides.col(i));
    }
  }
  for (Index j = size - 1; j >= 0; --j) {
    right_sides.col(j) /= entry(j, j);
    for (Index i = 0; i < j; ++i) right_sides.col(i) -= entry(i, j) * right_sides.col(j);
  }
}

}  // namespace mirrorflow
