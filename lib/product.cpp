#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/product.hpp>

namespace mirrorflow {

namespace {

constexpr int block_columns = 6;
// The block's sums, one column of x and one entry of the matrix must fit the vector registers.
constexpr int block_packs = pack_size == 8 ? 4 : 2;

template <int Packs, int Columns>
void add_block(const double* x, Index width, MatrixView matrix, double* out) {
  std::array<std::array<Pack, Packs>, Columns> sums;
#pragma GCC unroll 8
  for (int j = 0; j < Columns; ++j) {
#pragma GCC unroll 4
    for (int i = 0; i < Packs; ++i) sums[j][i] = load<Pack>(out + j * width + i * pack_size);
  }
  for (Index k = 0; k < matrix.rows; ++k) {
#pragma GCC unroll 8
    for (int j = 0; j < Columns; ++j) {
      const double entry = matrix.data[k * matrix.row_step + j * matrix.col_step];
#pragma GCC unroll 4
      for (int i = 0; i < Packs; ++i) sums[j][i] += load<Pack>(x + k * width + i * pack_size) * entry;
    }
  }
#pragma GCC unroll 8
  for (int j = 0; j < Columns; ++j) {
#pragma GCC unroll 4
    for (int i = 0; i < Packs; ++i) store(out + j * width + i * pack_size, sums[j][i]);
  }
}

template <int Packs, int Columns = block_columns>
void add_columns(const double* x, Index width, MatrixView matrix, double* out) {
  Index j = 0;
  for (; j + Columns <= matrix.cols; j += Columns)
    add_block<Packs, Columns>(x, width, matrix.columns(j, Columns), out + j * width);
  if constexpr (Columns > 1) {
    if (j < matrix.cols)
      add_columns<Packs, Columns - 1>(x, width, matrix.columns(j, matrix.cols - j), out + j * width);
  }
}

template <int Packs = block_packs>
Index add_lanes(TileIn x, MatrixView matrix, TileOut out, Index lane) {
  for (; lane + Packs * pack_size <= x.rows(); lane += Packs * pack_size) {
    add_columns<Packs>(x.data() + lane, x.rows(), matrix, out.data() + lane);
  }
  if constexpr (Packs > 1) return add_lanes<Packs / 2>(x, matrix, out, lane);
  return lane;
}

}  // namespace

void add_product(TileIn x, MatrixView matrix, TileOut out) {
  using Stored = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>;
  // A lane left over is a matrix-vector product, which vectorises along the matrix instead.
  for (Index lane = add_lanes(x, matrix, out, 0); lane < x.rows(); ++lane) {
    if (matrix.row_step == 1) {
      out.row(lane).matrix().noalias() +=
          x.row(lane).matrix() *
          Stored(matrix.data, matrix.rows, matrix.cols, Eigen::OuterStride<>(matrix.col_step));
    } else {
      out.row(lane).matrix().noalias() +=
          x.row(lane).matrix() *
          Stored(matrix.data, matrix.cols, matrix.rows, Eigen::OuterStride<>(matrix.row_step)).transpose();
    }
  }
}

}  // namespace mirrorflow
