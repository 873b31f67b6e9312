#pragma once

// Rows that sum up the others, which would wreck a fit.

#include <mirrorflow/apps/data/options.hpp>
#include <mirrorflow/lib/tile.hpp>

namespace mirrorflow {

/// `values` has a column for each row of data. Its first row need not add up, since it may number them.
bool ends_with_sums(const Matrix& values);

/// Watches the labels of a file's rows for Total, Mean and the like.
class TotalLabels {
 public:
  void see(std::string_view label, std::size_t line, std::size_t row);
  /// Refuses such rows, unless their label is just one value of its column.
  void check(std::size_t rows, const std::string& source, const DelimitedOptions& options) const;

 private:
  std::set<std::size_t> lines_;
  std::string_view first_label_;
  std::size_t first_row_ = 0;
  bool says_total_ = false;
};

/// What the user can do about a row of totals; `skip` is from DelimitedOptions::or_skip(), or empty.
std::string totals_remedy(std::string_view skip);

}  // namespace mirrorflow
