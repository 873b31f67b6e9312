#pragma once

// Dense decompositions. Each is slow to compile, so no other header brings them in.

#include <mirrorflow/lib/tile.hpp>

#include <optional>

namespace mirrorflow {

struct Spectrum {
  Vector values;   ///< increasing
  Matrix vectors;  ///< in columns
};

Spectrum spectrum(const Matrix& symmetric);
Vector eigenvalues(const Matrix& symmetric);
Vector tridiagonal_eigenvalues(const Vector& diagonal, const Vector& beside);

/// symmetric = axes() T axes()', with T tridiagonal. It serves as well as an eigenbasis for products in O(d),
/// and is the cheap first part of finding one.
class Tridiagonal {
 public:
  explicit Tridiagonal(const Matrix& symmetric);

  const Vector& diagonal() const { return diagonal_; }
  const Vector& beside() const { return beside_; }
  Vector eigenvalues() const { return tridiagonal_eigenvalues(diagonal_, beside_); }
  Matrix axes() const;

 private:
  Matrix reflectors_;  // padded with zeros
  Vector coefficients_;
  Vector diagonal_;
  Vector beside_;
};

/// |symmetric| |v|: the sizes of the terms that may cancel in their product.
Vector absolute_product(const Matrix& symmetric, const Vector& v);

/// factor * factor'.
Matrix outer_square(const Matrix& factor);

class Cholesky {
 public:
  /// Nothing if the matrix is not positive definite.
  static std::optional<Cholesky> of(Matrix symmetric);
  Vector solve(Vector right_side) const;

  /// The smallest pivot as a share of its diagonal entry: near zero for a matrix that is singular at any
  /// scaling.
  double weakest_pivot() const;

 private:
  Matrix lower_;     // its upper triangle is not used
  Vector diagonal_;  // of the matrix itself
};

/// The shortest x that minimises |matrix x - right_side|. The units of the columns do not decide the rank:
/// where they would, x is the shortest for columns of length 1.
Vector shortest_solution(const Matrix& matrix, const Vector& right_side);

/// The shortest step to the minimum of the quadratic with this Hessian and gradient, as far as it has one.
Vector newton_step_of(const Matrix& hessian, const Vector& gradient);

}  // namespace mirrorflow
