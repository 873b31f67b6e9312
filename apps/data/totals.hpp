#pragma once

// Rows that sum up the others, which would wreck a fit.

#include <mirrorflow/apps/data/options.hpp>
#include <mirrorflow/lib/tile.hpp>

namespace mirrorflow {

/// Rows from `first` up to `end`, counted from 0, of which the first is this statistic of the data.
struct SummaryRows {
  Index first;
  Index end;
  std::string_view statistic;
};

/// Looks at the first row and the last few. `values` has a column for each row of data.
std::optional<SummaryRows> find_summary_rows(const Matrix& values);

/// Watches the labels of a file's rows for Total, Mean and the like.
class TotalLabels {
 public:
  void see(std::string_view label, std::size_t line, std::size_t row);
  /// Refuses such rows, unless their label is just one value of its column.
  void check(std::size_t rows, const std::string& source, const DelimitedOptions& options) const;

 private:
  std::set<std::size_t> lines_;
  std::set<std::size_t> lines_from_first_;  // labelled or not
  std::string_view first_label_;
  std::size_t first_row_ = 0;
  bool says_total_ = false;
};

/// What the user can do about a row of totals; `skip` is from DelimitedOptions::or_skip(), or empty.
std::string totals_remedy(std::string_view skip);

}  // namespace mirrorflow
