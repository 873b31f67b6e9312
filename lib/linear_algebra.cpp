#include <mirrorflow/lib/linear_algebra.hpp>

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>

namespace mirrorflow {

namespace {

/// Eigen blocks its products by the cache sizes it detects, which would tie the last bits to the machine.
void pin_blocking() {
  [[maybe_unused]] static const bool pinned =
      (Eigen::setCpuCacheSizes(32L << 10, 512L << 10, 8L << 20), true);
}

}  // namespace

Spectrum spectrum(const Matrix& symmetric) {
  pin_blocking();
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(symmetric);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

Vector eigenvalues(const Matrix& symmetric) { return Tridiagonal(symmetric).eigenvalues(); }

Tridiagonal::Tridiagonal(const Matrix& symmetric) {
  // Eigen takes a reflector for zero below an absolute size, so the matrix is scaled, by a power of two.
  const double scale = std::exp2(std::ceil(std::log2(std::max(symmetric.cwiseAbs().maxCoeff(), 1e-300))));
  const Eigen::Tridiagonalization<Matrix> parts(symmetric / scale);
  reflectors_ = parts.packedMatrix();
  coefficients_ = parts.householderCoefficients();
  diagonal_ = scale * parts.diagonal();
  beside_ = scale * parts.subDiagonal();
}

Vector Tridiagonal::eigenvalues() const {
  const double scale = std::max({diagonal_.cwiseAbs().maxCoeff(), beside_.norm(), 1e-300});
  return scale * Eigen::SelfAdjointEigenSolver<Matrix>()
                     .computeFromTridiagonal(diagonal_ / scale, beside_ / scale, Eigen::EigenvaluesOnly)
                     .eigenvalues();
}

Matrix Tridiagonal::axes() const {
  pin_blocking();
  return Eigen::householderSequence(reflectors_, coefficients_).setLength(reflectors_.rows() - 1).setShift(1);
}

Matrix outer_square(const Matrix& factor) {
  pin_blocking();
  Matrix lower = Matrix::Zero(factor.rows(), factor.rows());
  lower.selfadjointView<Eigen::Lower>().rankUpdate(factor);
  return lower.selfadjointView<Eigen::Lower>();
}

std::optional<Cholesky> Cholesky::of(const Matrix& symmetric) {
  pin_blocking();
  const Eigen::LLT<Matrix> factors(symmetric);
  if (factors.info() != Eigen::Success) return std::nullopt;
  Cholesky result;
  result.lower_ = factors.matrixL();
  return result;
}

Vector Cholesky::solve(Vector right_side) const {
  lower_.triangularView<Eigen::Lower>().solveInPlace(right_side);
  lower_.transpose().triangularView<Eigen::Upper>().solveInPlace(right_side);
  return right_side;
}

double Cholesky::weakest_pivot() const {
  return (lower_.diagonal().array().square() / lower_.rowwise().squaredNorm().array()).minCoeff();
}

Vector shortest_solution(const Matrix& matrix, const Vector& right_side) {
  pin_blocking();
  Eigen::CompleteOrthogonalDecomposition<Matrix> factors;
  factors.setThreshold(8 * epsilon * std::sqrt(static_cast<double>(matrix.size())));
  const Vector lengths = matrix.colwise().norm().transpose();
  if (matrix.rows() >= matrix.cols() && lengths.minCoeff() > 0) {
    factors.compute(matrix * lengths.cwiseInverse().asDiagonal());
    if (factors.rank() == matrix.cols()) return Vector(factors.solve(right_side)).cwiseQuotient(lengths);
  }
  // Scaling would change which solution is the shortest.
  return factors.compute(matrix).solve(right_side);
}

}  // namespace mirrorflow
