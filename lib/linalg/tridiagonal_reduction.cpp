// Householder's reduction. Eigen's passes over the matrix twice for each reflection, on one thread, and at
// large sizes that memory traffic is all its time. Here a reflection is applied in the pass that prepares the
// next.

#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <Eigen/Householder>

#include <algorithm>

namespace mirrorflow {

namespace {

/// The matrix is worked on in bands of this many columns, each from the top of its diagonal block down.
constexpr Index band = 8;

/// What a reflection takes from a symmetric matrix: u v' + v u'.
struct RankTwo {
  Vector u;
  Vector v;
};

/// Applies `owed` to one band, and adds that band's part of the whole matrix times x to `product`.
void settle_band(Matrix& matrix, Index first, const RankTwo& owed, const Vector& x, double* product) {
  const Index size = matrix.rows();
  double* const columns = &matrix(0, first);
  const double* const u = owed.u.data();
  const double* const v = owed.v.data();
  const double* const along = x.data();
  std::array<Pack, band> dots{};
  for (Index i = first; i < size; i += pack_size) {
    const auto u_here = load<Pack>(u + i);
    const auto v_here = load<Pack>(v + i);
    const auto x_here = load<Pack>(along + i);
    Pack mirrored{};
#pragma GCC unroll 8
    for (Index j = 0; j < band; ++j) {
      const Pack entries = load<Pack>(columns + j * size + i) - u_here * v[first + j] - v_here * u[first + j];
      store(columns + j * size + i, entries);
      dots[j] += entries * x_here;
      mirrored += entries * along[first + j];
    }
    if (i >= first + band) store(product + i, load<Pack>(product + i) + mirrored);
  }
  for (Index j = 0; j < band; ++j) {
    for (Index k = 0; k < pack_size; ++k) product[first + j] += dots[j][k];
  }
}

/// Applies `owed` to the columns from `first` on, and multiplies them by x. Both must be zero before `first`.
Vector settle_and_multiply(Matrix& matrix, Index first, const RankTwo& owed, const Vector& x) {
  const Index shares = std::clamp<Index>((matrix.rows() - first) / 256, 1, 8);
  Matrix products = Matrix::Zero(matrix.rows(), shares);
  parallel_for(shares, [&](std::size_t number) {
    const auto share = static_cast<Index>(number);
    for (Index j = (first / band + share) * band; j < matrix.rows(); j += shares * band)
      settle_band(matrix, j, owed, x, &products(0, share));
  });
  for (Index share = 1; share < shares; ++share) products.col(0) += products.col(share);
  return products.col(0);
}

}  // namespace

Tridiagonal::Tridiagonal(const Matrix& symmetric) {
  // Eigen takes a reflector for zero below an absolute size, so the matrix is scaled, by a power of two.
  const double scale = std::exp2(std::ceil(std::log2(std::max(symmetric.cwiseAbs().maxCoeff(), 1e-300))));
  const Index size = symmetric.rows();
  const Index padded = (size + band - 1) / band * band;
  reflectors_.setZero(padded, padded);
  reflectors_.topLeftCorner(size, size) = symmetric / scale;
  for (Index j = 0; j < padded; j += band) {
    auto block = reflectors_.block<band, band>(j, j);
    block.triangularView<Eigen::StrictlyUpper>() = block.transpose().eval();
  }
  coefficients_.setZero(padded - 1);
  beside_.resize(size - 1);
  RankTwo owed{Vector::Zero(padded), Vector::Zero(padded)};
  for (Index k = 0; k < size; ++k) {
    auto column = reflectors_.col(k);
    column.tail(padded - k) -= owed.u.tail(padded - k) * owed.v[k] + owed.v.tail(padded - k) * owed.u[k];
    if (k + 1 == size) break;
    owed.u.head(k + 1).setZero();
    owed.v.head(k + 1).setZero();
    column.tail(padded - k - 1).makeHouseholderInPlace(coefficients_[k], beside_[k]);
    Vector u = column;
    u.head(k + 1).setZero();
    u[k + 1] = 1;
    Vector v = coefficients_[k] * settle_and_multiply(reflectors_, k + 1, owed, u);
    v -= coefficients_[k] / 2 * v.dot(u) * u;
    owed = {std::move(u), std::move(v)};
  }
  diagonal_ = scale * reflectors_.diagonal().head(size);
  beside_ *= scale;
}

}  // namespace mirrorflow
