#pragma once

// Rows that sum up the others, which would wreck a fit.

#include <mirrorflow/lib/tile.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace mirrorflow {

inline constexpr Index fewest_terms = 3;  // two rows add up to a third in many a small example
/// How many rows of statistics may stand below a table; pandas' describe() has eight.
inline constexpr Index longest_summary = 12;

/// Rows from `first` up to `end`, counted from 0, of which the first is this statistic of the data.
struct SummaryRows {
  Index first;
  Index end;
  std::string_view statistic;
};

/// Looks at the first row and the last few. `values` has a column for each row of data.
std::optional<SummaryRows> find_summary_rows(const Matrix& values);

/// What the user can do about a row of totals; `skip` is from DelimitedOptions::or_skip(), or empty.
std::string totals_remedy(std::string_view skip);

}  // namespace mirrorflow
