#include <mirrorflow/lib/data_matrix.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/linear_algebra.hpp>
#include <mirrorflow/lib/product.hpp>
#include <mirrorflow/lib/random.hpp>

namespace mirrorflow {

namespace {

class DenseData final : public DataMatrix {
 public:
  explicit DenseData(Matrix transposed) : transposed_(std::move(transposed)) {}

  Index rows() const override { return transposed_.cols(); }
  Index cols() const override { return transposed_.rows(); }
  Index stored_entries() const override { return transposed_.size(); }

  void margins(TileIn x, Index first, TileOut out) const override {
    multiply(x, view(transposed_).columns(first, out.cols()), out);
  }

  void add_rows(TileIn weights, Index first, TileOut out) const override {
    add_product(weights, view(transposed_).columns(first, weights.cols()).transposed(), out);
  }

  double margin(Index row, const double* x) const override {
    return transposed_.col(row).dot(Vector::Map(x, cols()));
  }
  void add_row(Index row, double weight, double* out) const override {
    Vector::Map(out, cols()) += weight * transposed_.col(row);
  }

 private:
  Matrix transposed_;
};

class SparseData final : public DataMatrix {
 public:
  explicit SparseData(SparseRows rows) : rows_(std::move(rows)) {}

  Index rows() const override { return static_cast<Index>(rows_.starts.size()) - 1; }
  Index cols() const override { return rows_.cols; }
  Index stored_entries() const override { return rows_.starts.back(); }

  void margins(TileIn x, Index first, TileOut out) const override {
    for_rows_and_lanes(out, [&, in = x.data(), width = x.rows()]<class Group>(Group lanes, Index row) {
      typename Group::Values sums{};
      for_entries(first + row, [&](Index j, double entry) {
        lanes.each([&](Index k, Index lane) {
          sums[k] += entry * load<typename Group::Value>(in + j * width + lane);
        });
      });
      lanes.each([&](Index k, Index lane) { store(&out(lane, row), sums[k]); });
    });
  }

  void add_rows(TileIn weights, Index first, TileOut out) const override {
    for_rows_and_lanes(weights, [&, sums = out.data(), width = out.rows()]<class Group>(Group lanes,
                                                                                        Index row) {
      using Value = typename Group::Value;
      typename Group::Values weight;
      lanes.each([&](Index k, Index lane) { weight[k] = load<Value>(weights.data() + row * width + lane); });
      for_entries(first + row, [=](Index j, double entry) {
        lanes.each([&](Index k, Index lane) {
          store(sums + j * width + lane, load<Value>(sums + j * width + lane) + entry * weight[k]);
        });
      });
    });
  }

  double margin(Index row, const double* x) const override {
    double sum = 0;
    for_entries(row, [&](Index j, double entry) { sum += entry * x[j]; });
    return sum;
  }

  void add_row(Index row, double weight, double* out) const override {
    for_entries(row, [&](Index j, double entry) { out[j] += weight * entry; });
  }

 private:
  template <class Body>
  [[gnu::flatten]] static void for_rows_and_lanes(TileIn per_row, Body body) {
    for (Index row = 0; row < per_row.cols(); ++row)
      detail::over_lanes(per_row.rows(), [&](auto lanes) { body(lanes, row); });
  }

  template <class Visit>
  void for_entries(Index row, Visit visit) const {
    const std::int32_t* columns = rows_.columns.data();
    const double* values = rows_.values.data();
    for (Index k = rows_.starts[row], end = rows_.starts[row + 1]; k < end; ++k) visit(columns[k], values[k]);
  }

  SparseRows rows_;
};

}  // namespace

Matrix DataMatrix::rows_as_columns(Index first, Index count) const {
  Matrix block = Matrix::Zero(cols(), count);
  for (Index k = 0; k < count; ++k) add_row(first + k, 1, block.col(k).data());
  return block;
}

Matrix DataMatrix::gram(const Vector& weights) const {
  constexpr Index block_rows = 1024;
  Matrix sum = Matrix::Zero(cols(), cols());
  for (Index first = 0; first < rows(); first += block_rows) {
    const Index count = std::min(block_rows, rows() - first);
    sum +=
        outer_square(rows_as_columns(first, count) * weights.segment(first, count).cwiseSqrt().asDiagonal());
  }
  return sum;
}

std::shared_ptr<const DataMatrix> dense_data(Matrix transposed) {
  return std::make_shared<DenseData>(std::move(transposed));
}

std::shared_ptr<const DataMatrix> sparse_data(SparseRows rows) {
  const auto sparse = std::make_shared<SparseData>(std::move(rows));
  // Mostly filled rows take no more memory dense, and multiply several times faster.
  if (3 * sparse->stored_entries() > 2 * sparse->rows() * sparse->cols())
    return dense_data(sparse->rows_as_columns(0, sparse->rows()));
  return sparse;
}

SyntheticData synthetic_data(Index rows, Index cols, std::uint64_t seed) {
  SyntheticData data{Matrix(cols, rows), Vector(cols), Vector(rows)};
  RandomStreams stream(seed, 0, 1, Purpose::synthetic_data);
  stream.normals(into(data.truth));
  for (Index i = 0; i < rows; ++i) {
    stream.normals({data.transposed.col(i).data(), 1, cols});
    stream.normals({&data.target[i], 1, 1});
    data.target[i] += data.transposed.col(i).dot(data.truth);
  }
  return data;
}

}  // namespace mirrorflow
