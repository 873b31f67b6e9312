#include <mirrorflow/lib/linalg/fixed_blocking.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <Eigen/Cholesky>
#include <Eigen/Householder>

namespace mirrorflow {

namespace {

/// Threads share the work in blocks of this many columns, however many threads there are.
constexpr Index block_size = 192;

/// Calls work(first, count) for the blocks of `size` columns, side by side.
void over_blocks(Index size, const std::function<void(Index, Index)>& work) {
  const FixedBlocking blocking;
  parallel_for((size + block_size - 1) / block_size, [&](std::size_t number) {
    stop_if_interrupted();
    const Index first = static_cast<Index>(number) * block_size;
    work(first, std::min(block_size, size - first));
  });
}

/// Adds sign * factor * factor' to the lower triangle.
void add_outer_square(double sign, const Eigen::Ref<const Matrix>& factor, Eigen::Ref<Matrix> lower) {
  over_blocks(factor.rows(), [&](Index first, Index count) {
    const Index below = factor.rows() - first - count;
    const auto own = factor.middleRows(first, count);
    lower.block(first, first, count, count).selfadjointView<Eigen::Lower>().rankUpdate(own, sign);
    lower.block(first + count, first, below, count).noalias() +=
        sign * factor.bottomRows(below) * own.transpose();
  });
}

}  // namespace

Matrix Tridiagonal::axes() const {
  Matrix result = Matrix::Identity(reflectors_.rows(), reflectors_.rows());
  over_blocks(result.cols(), [&](Index first, Index count) {
    // The later reflectors leave these columns alone.
    result.middleCols(first, count)
        .applyOnTheLeft(
            Eigen::householderSequence(reflectors_, coefficients_).setLength(first + count - 1).setShift(1));
  });
  result.conservativeResize(diagonal_.size(), diagonal_.size());
  return result;
}

Matrix outer_square(const Matrix& factor) {
  Matrix lower = Matrix::Zero(factor.rows(), factor.rows());
  add_outer_square(1, factor, lower);
  lower.triangularView<Eigen::StrictlyUpper>() = lower.transpose();
  return lower;
}

std::optional<Cholesky> Cholesky::of(Matrix symmetric) {
  const FixedBlocking blocking;
  Cholesky result;
  result.diagonal_ = symmetric.diagonal();
  Matrix& lower = result.lower_ = std::move(symmetric);
  for (Index first = 0; first < lower.rows(); first += block_size) {
    const Index count = std::min(block_size, lower.rows() - first);
    const Index rest = lower.rows() - first - count;
    Eigen::Ref<Matrix> corner = lower.block(first, first, count, count);
    const Eigen::LLT<Eigen::Ref<Matrix>> factors(corner);
    if (factors.info() != Eigen::Success) return std::nullopt;
    auto panel = lower.block(first + count, first, rest, count);
    over_blocks(rest, [&](Index row, Index rows) {
      factors.matrixU().solveInPlace<Eigen::OnTheRight>(panel.middleRows(row, rows));
    });
    add_outer_square(-1, panel, lower.bottomRightCorner(rest, rest));
  }
  return result;
}

Vector Cholesky::solve(Vector right_side) const {
  lower_.triangularView<Eigen::Lower>().solveInPlace(right_side);
  lower_.transpose().triangularView<Eigen::Upper>().solveInPlace(right_side);
  return right_side;
}

double Cholesky::weakest_pivot() const {
  return (lower_.diagonal().array().square() / diagonal_.array()).minCoeff();
}

}  // namespace mirrorflow
