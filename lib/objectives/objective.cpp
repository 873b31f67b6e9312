#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/objective.hpp>
#include <mirrorflow/lib/tile/finite_difference.hpp>

namespace mirrorflow {

void Objective::curvature(TileIn x, TileIn direction, TileOut out) const {
  directional_difference([&](TileIn at, TileOut slope) { gradient(at, slope); }, x, direction, out);
}

Matrix Objective::hessian(const Vector& x) const {
  const Index size = dimension();
  Matrix result(size, size);
  for (Index first = 0; first < size; first += max_tile_width) {
    const Index width = std::min(max_tile_width, size - first);
    const Tile axes = Matrix::Identity(size, size).middleRows(first, width);
    Tile rows(width, size);
    curvature(repeated(x, width), axes, rows);
    result.middleRows(first, width) = rows;
  }
  return (result + result.transpose()) / 2;
}

Lanes Objective::value_rounding(TileIn x) const {
  Tile slope(x.rows(), x.cols());
  gradient(x, slope);
  return epsilon * (value(x).abs() + (slope * x).abs().rowwise().sum());
}

Vector Objective::newton_step(const Vector& x) const { return newton_step_of(hessian(x), gradient_at(x)); }

std::optional<RotatedObjective> Objective::rotated() const { return std::nullopt; }

Vector Objective::gradient_at(const Vector& x) const {
  Vector slope(x.size());
  gradient(as_tile(x), into(slope));
  return slope;
}

double Objective::gradient_work(Index lanes) const {
  const auto size = static_cast<double>(dimension());
  double one_lane = 0.5 * size;
  if (finite_sum() != nullptr && !is_quadratic()) {
    one_lane += static_cast<double>(finite_sum()->rows()) * (1 + 0.05 * std::min(size, 1000.0));
  } else if (is_dense()) {
    one_lane += 0.02 * size * std::min<double>(size, max_dense_dimension);
  }
  return 40 + one_lane * static_cast<double>(std::max<Index>(lanes, 4));
}

}  // namespace mirrorflow
