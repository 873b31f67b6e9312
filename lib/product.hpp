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

inline void multiply(TileIn x, MatrixView matrix, TileOut out) {
  out.setZero();
  add_product(x, matrix, out);
}

}  // namespace mirrorflow
