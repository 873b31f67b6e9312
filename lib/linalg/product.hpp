#pragma once

#include <mirrorflow/lib/tile.hpp>

namespace mirrorflow {

/// A matrix, a block of one or its transpose, without a copy.
struct MatrixView {
  const double* data;
  Index rows;
  Index cols;
  Index row_step;
  Index col_step;

  MatrixView transposed() const { return {data, cols, rows, col_step, row_step}; }
  MatrixView columns(Index first, Index count) const {
    return {data + first * col_step, rows, count, row_step, col_step};
  }
};

inline MatrixView view(const Matrix& matrix) {
  return {matrix.data(), matrix.rows(), matrix.cols(), 1, matrix.rows()};
}

/// out += x * matrix. A tile already has the layout that a general product would repack it into at each call,
/// so this multiplies in place, and its last bits do not depend on the machine's cache sizes.
void add_product(TileIn x, MatrixView matrix, TileOut out);

/// out = x * matrix.
void multiply(TileIn x, MatrixView matrix, TileOut out);

/// A matrix with a second copy in the order that a product reads it, which a matrix beyond the caches needs
/// to keep up with the multipliers.
class PackedMatrix {
 public:
  explicit PackedMatrix(Matrix matrix);

  const Matrix& matrix() const { return matrix_; }
  void multiply(TileIn x, TileOut out) const { multiply(x, zero_, out); }
  /// out = x * matrix + shift, with a shift for each column.
  void multiply(TileIn x, const Vector& shift, TileOut out) const;

 private:
  Matrix matrix_;
  Vector panels_;
  Vector zero_;
};

}  // namespace mirrorflow
