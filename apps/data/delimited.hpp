#pragma once

#include <mirrorflow/apps/data/header.hpp>
#include <mirrorflow/apps/data/records.hpp>
#include <mirrorflow/discretize/study/data_table.hpp>

namespace mirrorflow {

/// Delimited text as people save it. It reads every row below the header or refuses, naming the line.
class DelimitedTable final : public DataTable {
 public:
  /// `text` must outlive it. `source` names it in messages.
  DelimitedTable(std::string_view text, std::string source, DelimitedOptions options = {});

  const std::vector<std::string>& names() const override { return head_.names; }
  bool has_row_names() const override { return head_.has_row_names; }
  Matrix read(const std::vector<Index>& columns, bool labels) const override;
  std::string or_skip_rows(Index first, Index end) const override;

 private:
  bool fits(const Cells& row) const {
    return row.size() >= names().size() && filled_width(row) <= names().size();
  }
  bool looks_like_data(const Cells& row) const;
  void refuse_split_numbers() const;
  void refuse_swallowed_rows(const Record& record) const;
  void check_row(const Record& row) const;
  [[noreturn]] void refuse_cell(const Record& row, Index column) const;

  std::string_view text_;
  std::string source_;
  DelimitedOptions options_;
  char delimiter_ = ',';
  TableHead head_;
};

/// All of a file for which the user has no keys, with a row for each of its rows.
Matrix read_numbers(std::string_view text, std::string source);

}  // namespace mirrorflow
