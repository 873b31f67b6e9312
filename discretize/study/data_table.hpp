#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <map>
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
  /// Whether its layout shows that the first column only names the rows.
  virtual bool has_row_names() const { return false; }
  /// The chosen columns, as the rows of the result. With `labels`, the last may hold two words in place of
  /// numbers.
  virtual Matrix read(const std::vector<Index>& columns, bool labels) const = 0;
  /// The end of a remedy, if a key can leave out the rows from `first` up to `end`.
  virtual std::string or_skip_rows(Index /*first*/, Index /*end*/) const { return ""; }
};

class MemoryTable final : public DataTable {
 public:
  /// Why a column does not hold numbers, which matters only if it is read.
  struct Flaw {
    Index row = 0;
    std::string what;        ///< is in that row, and the remedy
    bool is_labels = false;  ///< its values stand for two words
  };

  /// `transposed` has a column for each row of data.
  MemoryTable(std::vector<std::string> names, Matrix transposed, std::map<Index, Flaw> flaws = {})
      : names_(std::move(names)), transposed_(std::move(transposed)), flaws_(std::move(flaws)) {}

  const std::vector<std::string>& names() const override { return names_; }
  Matrix read(const std::vector<Index>& columns, bool labels) const override;
  const Matrix& transposed() const { return transposed_; }

 private:
  std::vector<std::string> names_;
  Matrix transposed_;
  std::map<Index, Flaw> flaws_;
};

/// The column of that name; another letter case will do where only one column matches.
Index column_named(const DataTable& table, const std::string& name);

/// `column 3 ("age")`.
std::string column_label(const DataTable& table, Index column);

/// How many of the first features only number the rows, as data frames save them. It refuses where that is in
/// doubt. `values` is what read() gave for `columns`, of which the last is the target.
Index count_row_numbers(const DataTable& table, const std::vector<Index>& columns, const Matrix& values);

}  // namespace mirrorflow
