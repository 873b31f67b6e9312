#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <optional>
#include <string>
#include <vector>

namespace mirrorflow {

/// Columns of data, in a file or in memory.
class DataTable {
 public:
  virtual ~DataTable() = default;

  /// One for each column; empty where it has none.
  virtual const std::vector<std::string>& names() const = 0;
  /// The chosen columns, as the rows of the result. With `labels`, the last may hold two words in place of
  /// numbers.
  virtual Matrix read(const std::vector<Index>& columns, bool labels) const = 0;
};

class MemoryTable final : public DataTable {
 public:
  /// `transposed` has a column for each row of data.
  MemoryTable(std::vector<std::string> names, Matrix transposed)
      : names_(std::move(names)), transposed_(std::move(transposed)) {}

  const std::vector<std::string>& names() const override { return names_; }
  Matrix read(const std::vector<Index>& columns, bool labels) const override;
  const Matrix& transposed() const { return transposed_; }

 private:
  std::vector<std::string> names_;
  Matrix transposed_;
};

/// The column of that name; another letter case will do where only one column matches.
Index column_named(const DataTable& table, const std::string& name);

/// `column 3 ("age")`.
std::string column_label(const DataTable& table, Index column);

}  // namespace mirrorflow
