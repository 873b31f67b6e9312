// The solves and spectra that Eigen's decompositions do whole.
#include <mirrorflow/lib/linalg/fixed_blocking.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

#include <Eigen/Eigenvalues>
#include <Eigen/QR>

namespace mirrorflow {

Spectrum spectrum(const Matrix& symmetric) {
  const FixedBlocking blocking;
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(symmetric);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

Vector eigenvalues(const Matrix& symmetric) { return Tridiagonal(symmetric).eigenvalues(); }

Vector tridiagonal_eigenvalues(const Vector& diagonal, const Vector& beside) {
  const double scale = std::max({diagonal.cwiseAbs().maxCoeff(), beside.norm(), 1e-300});
  return scale * Eigen::SelfAdjointEigenSolver<Matrix>()
                     .computeFromTridiagonal(diagonal / scale, beside / scale, Eigen::EigenvaluesOnly)
                     .eigenvalues();
}

Vector absolute_product(const Matrix& symmetric, const Vector& v) {
  return symmetric.transpose().cwiseAbs().lazyProduct(v.cwiseAbs());
}

Vector shortest_solution(const Matrix& matrix, const Vector& right_side) {
  const FixedBlocking blocking;
  Eigen::CompleteOrthogonalDecomposition<Matrix> factors;
  factors.setThreshold(8 * epsilon * std::sqrt(static_cast<double>(matrix.size())));
  const Vector norms = matrix.colwise().norm().transpose();
  const Vector lengths = (norms.array() > 0).select(norms, 1.0);
  const Index rank = factors.compute(matrix * lengths.cwiseInverse().asDiagonal()).rank();
  Vector scaled_solution = Vector(factors.solve(right_side)).cwiseQuotient(lengths);
  stop_if_interrupted();
  // Scaling changes which solution is the shortest.
  if (rank == matrix.cols() || factors.compute(matrix).rank() != rank) return scaled_solution;
  return factors.solve(right_side);
}

Vector newton_step_of(const Matrix& hessian, const Vector& gradient) {
  const auto factors = Cholesky::of(hessian);
  if (factors && factors->weakest_pivot() > 1e-8) return factors->solve(-gradient);
  Vector step = shortest_solution(hessian, -gradient);
  const Vector left_out = gradient + hessian * step;
  if ((left_out.array().abs() <= 1e-8 * absolute_product(hessian, step).array()).all()) return step;
  // The rows have the units of the columns, and may have decided the rank.
  const Vector diagonal = hessian.diagonal();
  const Vector units =
      (diagonal.array() > 0).select(diagonal, std::max(diagonal.maxCoeff(), 1e-300)).cwiseSqrt();
  if (units.maxCoeff() < 1e2 * units.minCoeff()) return step;
  const Vector inverse = units.cwiseInverse();
  return inverse.cwiseProduct(shortest_solution(inverse.asDiagonal() * hessian * inverse.asDiagonal(),
                                                -inverse.cwiseProduct(gradient)));
}

}  // namespace mirrorflow
