#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <memory>
#include <span>
#include <vector>

namespace mirrorflow {

/// The stored entries of one row of data.
struct DataRow {
  std::span<const double> values;
  const std::int32_t* columns = nullptr;  ///< null if the row has them all

  /// Calls visit(column, value).
  template <class Visit>
  void for_entries(Visit visit) const {
    if (columns == nullptr) {
      for (Index j = 0; j < std::ssize(values); ++j) visit(j, values[j]);
    } else {
      for (std::size_t k = 0; k < values.size(); ++k) visit(columns[k], values[k]);
    }
  }
};

/// The features of a data set: n rows by d columns, dense or sparse.
class DataMatrix {
 public:
  virtual ~DataMatrix() = default;
  virtual Index rows() const = 0;
  virtual Index cols() const = 0;
  virtual Index stored_entries() const = 0;
  virtual DataRow row(Index number) const = 0;
  /// Otherwise its rows follow one another in memory.
  virtual bool is_sparse() const = 0;

  /// out(lane, k) = <row first + k, x(lane)>.
  virtual void margins(TileIn x, Index first, TileOut out) const = 0;
  /// out(lane) += the sum over k of weights(lane, k) times row first + k.
  virtual void add_rows(TileIn weights, Index first, TileOut out) const = 0;

  /// The same where each lane has its own rows, whose numbers are drawn(lane, k).
  virtual void drawn_margins(TileIn x, TileIn drawn, TileOut out) const = 0;
  virtual void add_drawn_rows(TileIn weights, TileIn drawn, TileOut out) const = 0;

  /// Rows first to first + count - 1, as the columns of a dense matrix.
  Matrix rows_as_columns(Index first, Index count) const;
  /// A' diag(weights) A, for weights that are not negative.
  virtual Matrix gram(const Vector& weights) const;
};

/// Each lane takes the one of `rows` rows that its uniform draw picks.
void copy_drawn_rows(const double* entries, Index rows, TileIn draws, TileOut out);

/// Each column of `transposed` is one row of data.
std::shared_ptr<const DataMatrix> dense_data(Matrix transposed);

struct SparseRows {
  Index cols = 0;
  std::vector<Index> starts{0};       ///< row i has the entries from starts[i] up to starts[i + 1]
  std::vector<std::int32_t> columns;  ///< none twice in a row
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
