#include <mirrorflow/lib/data/data_matrix.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/linalg/product.hpp>
#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

namespace mirrorflow {

namespace {

class DenseData final : public DataMatrix {
 public:
  explicit DenseData(Matrix transposed) : transposed_(std::move(transposed)) {}

  Index rows() const override { return transposed_.cols(); }
  Index cols() const override { return transposed_.rows(); }
  Index stored_entries() const override { return transposed_.size(); }
  bool is_sparse() const override { return false; }
  DataRow row(Index number) const override {
    return {{&transposed_(0, number), static_cast<std::size_t>(cols())}};
  }

  void margins(TileIn x, Index first, TileOut out) const override {
    constexpr Index cached_entries = 1 << 21;
    constexpr Index long_row = 32;
    if (x.rows() > 1 || stored_entries() < cached_entries || cols() < long_row)
      return multiply(x, view(transposed_).columns(first, out.cols()), out);
    // A product reads several rows at once, which the processor does not foresee as it does one stream.
    for (Index k = 0; k < out.cols(); ++k) {
      if (first + k + 2 < rows()) fetch(row(first + k + 2).values.data());
      out(k) = transposed_.col(first + k).dot(TileIn(x.data(), cols(), 1).col(0).matrix());
    }
  }

  void add_rows(TileIn weights, Index first, TileOut out) const override {
    add_product(weights, view(transposed_).columns(first, weights.cols()).transposed(), out);
  }

  // Each lane has its own rows, so in these two the vectors run along the components instead.

  void drawn_margins(TileIn x, TileIn drawn, TileOut out) const override {
    constexpr Index rows_ahead = 3;
    Scratch points(x.cols(), x.rows());
    copy_transposed(x, points);
    Scratch in_turn(drawn.cols(), drawn.rows());
    copy_transposed(drawn, in_turn);
    Index fetched = 1;
    for (Index lane = 0, i = 0; lane < x.rows(); ++lane) {
      for (Index k = 0; k < drawn.cols(); ++k, ++i) {
        for (; fetched < std::min(i + 1 + rows_ahead, in_turn.size()); ++fetched)
          fetch(drawn_row(in_turn(fetched)).data());
        out(lane, k) = drawn_row(in_turn(i)).dot(points.col(lane).matrix());
      }
    }
  }

  void add_drawn_rows(TileIn weights, TileIn drawn, TileOut out) const override {
    Scratch sums(out.cols(), out.rows());
    copy_transposed(out, sums);
    for (Index lane = 0; lane < out.rows(); ++lane) {
      Index k = 0;
      for (; k + 4 <= drawn.cols(); k += 4) add_some<4>(weights, drawn, lane, k, &sums(0, lane));
      for (; k < drawn.cols(); ++k) add_some<1>(weights, drawn, lane, k, &sums(0, lane));
    }
    copy_transposed(sums, out);
  }

 private:
  /// Not inlined, so that a lane is rounded alike in a tile of any width.
  template <int Count>
  [[gnu::noinline]] void add_some(TileIn weights, TileIn drawn, Index lane, Index first, double* sum) const {
    std::array<const double*, Count> chosen;
    std::array<double, Count> factors;
    for (Index k = 0; k < Count; ++k) {
      chosen[k] = drawn_row(drawn(lane, first + k)).data();
      factors[k] = weights(lane, first + k);
    }
    detail::over_lanes(cols(), [=]<class Group>(Group components) {
      components.each([&](Index, Index j) {
        auto total = load<typename Group::Value>(sum + j);
        for (Index k = 0; k < Count; ++k) total += factors[k] * load<typename Group::Value>(chosen[k] + j);
        store(sum + j, total);
      });
    });
  }

  static void copy_transposed(TileIn from, TileOut to) {
    if (from.rows() == 1 || from.cols() == 1) {
      std::copy_n(from.data(), from.size(), to.data());
    } else {
      to = from.transpose();
    }
  }

  Matrix::ConstColXpr drawn_row(double number) const { return transposed_.col(static_cast<Index>(number)); }

  /// A drawn row is seldom in the cache. The processor follows a long one by itself, once it is under way.
  void fetch(const double* values) const {
    for (Index j = 0; j < std::min<Index>(cols(), 128); j += 8) __builtin_prefetch(values + j);
  }

  Matrix transposed_;
};

class SparseData final : public DataMatrix {
 public:
  explicit SparseData(SparseRows rows) : rows_(std::move(rows)) {}

  Index rows() const override { return static_cast<Index>(rows_.starts.size()) - 1; }
  Index cols() const override { return rows_.cols; }
  Index stored_entries() const override { return rows_.starts.back(); }
  bool is_sparse() const override { return true; }

  DataRow row(Index number) const override {
    const Index start = rows_.starts[number];
    return {std::span(rows_.values).subspan(start, rows_.starts[number + 1] - start),
            rows_.columns.data() + start};
  }

  void margins(TileIn x, Index first, TileOut out) const override {
    for_rows_and_lanes(out, [&, in = x.data(), width = x.rows()]<class Group>(Group lanes, Index number) {
      typename Group::Values sums{};
      row(first + number).for_entries([&](Index j, double entry) {
        lanes.each([&](Index k, Index lane) {
          sums[k] += entry * load<typename Group::Value>(in + j * width + lane);
        });
      });
      lanes.each([&](Index k, Index lane) { store(&out(lane, number), sums[k]); });
    });
  }

  void add_rows(TileIn weights, Index first, TileOut out) const override {
    for_rows_and_lanes(
        weights, [&, sums = out.data(), width = out.rows()]<class Group>(Group lanes, Index number) {
          using Value = typename Group::Value;
          typename Group::Values weight;
          lanes.each(
              [&](Index k, Index lane) { weight[k] = load<Value>(weights.data() + number * width + lane); });
          row(first + number).for_entries([=](Index j, double entry) {
            lanes.each([&](Index k, Index lane) {
              store(sums + j * width + lane, load<Value>(sums + j * width + lane) + entry * weight[k]);
            });
          });
        });
  }

  void drawn_margins(TileIn x, TileIn drawn, TileOut out) const override {
    for (Index i = 0; i < drawn.size(); ++i) {
      double sum = 0;
      row(static_cast<Index>(drawn(i))).for_entries([&, lane = i % x.rows()](Index j, double entry) {
        sum += entry * x(lane, j);
      });
      out(i) = sum;
    }
  }

  void add_drawn_rows(TileIn weights, TileIn drawn, TileOut out) const override {
    for (Index i = 0; i < drawn.size(); ++i) {
      row(static_cast<Index>(drawn(i))).for_entries([&, lane = i % out.rows()](Index j, double entry) {
        out(lane, j) += weights(i) * entry;
      });
    }
  }

  Matrix gram(const Vector& weights) const override {
    // A dense product is some hundred times as fast for each pair of entries.
    if (10 * stored_entries() > rows() * cols()) return DataMatrix::gram(weights);
    Matrix sum = Matrix::Zero(cols(), cols());
    for (Index i = 0; i < rows(); ++i) {
      if (i % 1024 == 0) stop_if_interrupted();
      row(i).for_entries([&](Index j, double first) {
        row(i).for_entries([&](Index k, double second) { sum(k, j) += first * second * weights[i]; });
      });
    }
    return sum;
  }

 private:
  template <class Body>
  [[gnu::flatten]] static void for_rows_and_lanes(TileIn per_row, Body body) {
    for (Index row = 0; row < per_row.cols(); ++row)
      detail::over_lanes(per_row.rows(), [&](auto lanes) { body(lanes, row); });
  }

  SparseRows rows_;
};

}  // namespace

Matrix DataMatrix::rows_as_columns(Index first, Index count) const {
  Matrix block = Matrix::Zero(cols(), count);
  for (Index k = 0; k < count; ++k)
    row(first + k).for_entries([&](Index j, double entry) { block(j, k) = entry; });
  return block;
}

Matrix DataMatrix::gram(const Vector& weights) const {
  constexpr Index block_rows = 1024;
  const auto of_block = [&](Index first) {
    const Index count = std::min(block_rows, rows() - first);
    return outer_square(rows_as_columns(first, count) *
                        weights.segment(first, count).cwiseSqrt().asDiagonal());
  };
  // A large square is shared among threads as it is, and its copies would take much memory.
  constexpr Index largest_copied = 512;
  constexpr Index most_parts = 8;
  const Index parts =
      cols() > largest_copied ? 1 : std::min((rows() + block_rows - 1) / block_rows, most_parts);
  std::vector<Matrix> sums(parts);
  parallel_for(parts, [&](std::size_t part) {
    Index first = static_cast<Index>(part) * block_rows;
    sums[part] = of_block(first);
    while ((first += parts * block_rows) < rows()) sums[part] += of_block(first);
  });
  for (Index part = 1; part < parts; ++part) sums[0] += sums[part];
  return std::move(sums[0]);
}

void copy_drawn_rows(const double* entries, Index rows, TileIn draws, TileOut out) {
  const auto row_of = [&](Index lane) {
    return entries + static_cast<Index>(draws(lane) * static_cast<double>(rows)) * out.cols();
  };
  if (out.rows() == 1) return void(std::copy_n(row_of(0), out.cols(), out.data()));
  for (Index lane = 0; lane < out.rows(); ++lane) __builtin_prefetch(row_of(lane));
  detail::over_lanes(out.rows(), [&]<class Group>(Group lanes) {
    using Value = typename Group::Value;
    lanes.each([&, target = out.data(), width = out.rows(), columns = out.cols()](Index, Index first) {
      std::array<const double*, sizeof(Value) / sizeof(double)> sources;
      for (Index k = 0; k < std::ssize(sources); ++k) sources[k] = row_of(first + k);
      for (Index j = 0; j < columns; ++j) {
        for (Index k = 0; k < std::ssize(sources); ++k) target[j * width + first + k] = sources[k][j];
      }
    });
  });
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
    if (i % 256 == 0) stop_if_interrupted();
    stream.normals({data.transposed.col(i).data(), 1, cols});
    stream.normals({&data.target[i], 1, 1});
    data.target[i] += data.transposed.col(i).dot(data.truth);
  }
  return data;
}

}  // namespace mirrorflow
