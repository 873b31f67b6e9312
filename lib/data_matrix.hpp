#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <memory>
#include <span>
#include <vector>

namespace mirrorflow {

/// The features of a data set: n rows by d columns, dense or sparse.
class DataMatrix {
 public:
  virtual ~DataMatrix() = default;
  virtual Index rows() const = 0;
  virtual Index cols() const = 0;
  virtual Index stored_entries() const = 0;

  /// out(lane, k) = <row first + k, x(lane)>.
  virtual void margins(TileIn x, Index first, TileOut out) const = 0;
  /// out(lane) += the sum over k of weights(lane, k) times row first + k.
  virtual void add_rows(TileIn weights, Index first, TileOut out) const = 0;

  /// The same for one row and one contiguous point.
  virtual double margin(Index row, const double* x) const = 0;
  virtual void add_row(Index row, double weight, double* out) const = 0;

  /// Rows first to first + count - 1, as the columns of a dense matrix.
  Matrix rows_as_columns(Index first, Index count) const;
  /// A' diag(weights) A, for weights that are not negative.
  Matrix gram(const Vector& weights) const;
};

/// Each column of `transposed` is one row of data.
std::shared_ptr<const DataMatrix> dense_data(Matrix transposed);

struct SparseRows {
  Index cols = 0;
  std::vector<Index> starts{0};  ///< row i has the entries from starts[i] up to starts[i + 1]
  std::vector<std::int32_t> columns;
  std::vector<double> values;
};

std::shared_ptr<const DataMatrix> sparse_data(SparseRows rows);

struct Dataset {
  std::shared_ptr<const DataMatrix> features;
  Vector target;
};

struct SyntheticData {
  Matrix transposed;  ///< standard normal features A, a column for each row
  Vector truth;       ///< standard normal u
  Vector target;      ///< A u plus standard normal noise
};

SyntheticData synthetic_data(Index rows, Index cols, std::uint64_t seed);

}  // namespace mirrorflow
