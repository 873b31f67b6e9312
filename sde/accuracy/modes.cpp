#include <mirrorflow/lib/linalg/fixed_blocking.hpp>
#include <mirrorflow/sde/accuracy/modes.hpp>

#include <Eigen/LU>

#include <cmath>

namespace mirrorflow {

namespace {

/// By Taylor's series on a short part of the way, and squaring.
Matrix exponential(const Matrix& matrix) {
  const int squarings = std::max(0, std::ilogb(1 + matrix.cwiseAbs().sum()) + 8);
  const Matrix part = std::ldexp(1.0, -squarings) * matrix;
  // Less the identity, in which the slow modes would be lost.
  Matrix change = part + part * (part / 2 + part * part / 6);
  for (int k = 0; k < squarings; ++k) change = 2 * change + change * change;
  return change + Matrix::Identity(matrix.rows(), matrix.cols());
}

}  // namespace

Matrix drift_jacobian(const Sde& sde, double t, const Vector& x) {
  const Index size = x.size();
  Matrix jacobian(size, size);
  // A lane for each column.
  for (Index first = 0; first < size; first += max_tile_width) {
    const Index width = std::min(max_tile_width, size - first);
    const Tile directions = Matrix::Identity(size, size).middleRows(first, width);
    Tile slopes(width, size);
    sde.drift_slope(t, repeated(x, width), directions, slopes);
    jacobian.middleCols(first, width) = slopes.transpose();
  }
  return jacobian;
}

double spectral_radius(Matrix matrix) {
  const FixedBlocking blocking;
  constexpr int squarings = 10;
  double logarithm = 0;
  for (int k = 0; k <= squarings; ++k) {
    const double size = matrix.cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
    if (!(size > 0 && size < infinity)) return size;
    logarithm += std::ldexp(std::log(size), -k);
    matrix /= size;
    matrix = matrix * matrix;
  }
  return std::exp(logarithm);
}

bool implicit_step_hides_a_mode(const Matrix& jacobian, double h) {
  // Slight damping adds up, so a stretch of steps is compared. On a mode that only decays the two stay far
  // closer.
  constexpr int doublings = 5;
  constexpr double most_apart = 0.2;
  if (!jacobian.allFinite()) return false;
  const FixedBlocking blocking;
  Matrix factor = (Matrix::Identity(jacobian.rows(), jacobian.cols()) - h * jacobian).inverse();
  for (int k = 0; k < doublings; ++k) factor = factor * factor;
  return !(spectral_radius(exponential(std::ldexp(h, doublings) * jacobian) - factor) <= most_apart);
}

}  // namespace mirrorflow
