#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/linalg/product.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

namespace mirrorflow {

namespace {

constexpr int block_columns = 6;
// The block's sums, one column of x and one entry of the matrix must fit the vector registers.
constexpr int block_packs = pack_size == 8 ? 4 : 2;
constexpr Index rows_ahead = 200;  // time enough for one to arrive from main memory

/// out = start + x * matrix.
struct Product {
  TileIn x;
  MatrixView matrix;
  Index panel_step;  ///< from one block of columns to the next
  double* out;
  const double* start = nullptr;  ///< one number a column; null to start from `out`
  Index start_step = 0;
};

template <int Packs, int Columns>
void work_block(const Product& product, const double* panel, Index lane, Index column) {
  const MatrixView& matrix = product.matrix;
  const Index width = product.x.rows();
  const double* x = product.x.data() + lane;
  double* out = product.out + lane + column * width;
  std::array<std::array<Pack, Packs>, Columns> sums;
#pragma GCC unroll 8
  for (int j = 0; j < Columns; ++j) {
#pragma GCC unroll 4
    for (int i = 0; i < Packs; ++i) {
      sums[j][i] = product.start == nullptr ? load<Pack>(out + j * width + i * pack_size)
                                            : spread<Pack>(product.start[(column + j) * product.start_step]);
    }
  }
#pragma GCC unroll 2
  for (Index k = 0; k < matrix.rows; ++k) {
    __builtin_prefetch(panel + (k + rows_ahead) * matrix.row_step);
#pragma GCC unroll 8
    for (int j = 0; j < Columns; ++j) {
      const double entry = panel[k * matrix.row_step + j * matrix.col_step];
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
void work_columns(const Product& product, const double* panel, Index lane, Index column) {
  for (; column + Columns <= product.matrix.cols; column += Columns, panel += product.panel_step)
    work_block<Packs, Columns>(product, panel, lane, column);
  if constexpr (Columns > 1) {
    if (column < product.matrix.cols) work_columns<Packs, Columns - 1>(product, panel, lane, column);
  }
}

/// Returns the first lane that is left over.
template <int Packs = block_packs>
Index work_lanes(const Product& product, Index lane = 0) {
  for (; lane + Packs * pack_size <= product.x.rows(); lane += Packs * pack_size)
    work_columns<Packs>(product, product.matrix.data, lane, 0);
  if constexpr (Packs > 1) return work_lanes<Packs / 2>(product, lane);
  return lane;
}

/// A lane left over is a matrix-vector product, which vectorises along the matrix instead.
void add_to_lane(TileIn x, MatrixView matrix, Index lane, TileOut out) {
  using Stored = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>;
  if (matrix.row_step == 1) {
    out.row(lane).matrix().noalias() += x.row(lane).matrix() * Stored(matrix.data, matrix.rows, matrix.cols,
                                                                      Eigen::OuterStride<>(matrix.col_step));
  } else {
    out.row(lane).matrix().noalias() +=
        x.row(lane).matrix() *
        Stored(matrix.data, matrix.cols, matrix.rows, Eigen::OuterStride<>(matrix.row_step)).transpose();
  }
}

}  // namespace

void add_product(TileIn x, MatrixView matrix, TileOut out) {
  const Product product{x, matrix, block_columns * matrix.col_step, out.data()};
  for (Index lane = work_lanes(product); lane < x.rows(); ++lane) add_to_lane(x, matrix, lane, out);
}

void multiply(TileIn x, MatrixView matrix, TileOut out) {
  constexpr double zero = 0;
  const Product product{x, matrix, block_columns * matrix.col_step, out.data(), &zero};
  for (Index lane = work_lanes(product); lane < x.rows(); ++lane) {
    out.row(lane).setZero();
    add_to_lane(x, matrix, lane, out);
  }
}

PackedMatrix::PackedMatrix(Matrix matrix)
    : matrix_(std::move(matrix)),
      panels_(matrix_.rows() * (matrix_.cols() + block_columns)),
      zero_(Vector::Zero(matrix_.cols())) {
  for (Index first = 0; first < matrix_.cols(); first += block_columns) {
    const Index count = std::min<Index>(block_columns, matrix_.cols() - first);
    Matrix::Map(&panels_[first * matrix_.rows()], block_columns, matrix_.rows()).topRows(count) =
        matrix_.middleCols(first, count).transpose();
  }
}

void PackedMatrix::multiply(TileIn x, const Vector& shift, TileOut out) const {
  const MatrixView panels{panels_.data(), matrix_.rows(), matrix_.cols(), block_columns, 1};
  const Product product{x, panels, block_columns * matrix_.rows(), out.data(), shift.data(), 1};
  for (Index lane = work_lanes(product); lane < x.rows(); ++lane) {
    out.row(lane) = shift;
    // One lane reads the whole matrix for little arithmetic, so a large one is worth every core's cache.
    constexpr Index shared_entries = 1 << 16;
    const Index share = (shared_entries / matrix_.rows() / 8 + 1) * 8;
    if (matrix_.cols() < 2 * share) {
      add_to_lane(x, view(matrix_), lane, out);
      continue;
    }
    parallel_for((matrix_.cols() + share - 1) / share, [&](std::size_t part) {
      const Index first = static_cast<Index>(part) * share;
      const Index count = std::min(share, matrix_.cols() - first);
      add_to_lane(x, view(matrix_).columns(first, count), lane, out.columns(first, count));
    });
  }
}

}  // namespace mirrorflow
