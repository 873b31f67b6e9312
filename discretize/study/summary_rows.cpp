#include <mirrorflow/discretize/study/summary_rows.hpp>

#include <fmt/format.h>

namespace mirrorflow {

namespace {

/// Whether `row` is the sum of the columns of `terms`, or their mean. The first entry may number the rows.
bool sums_up(const Vector& row, const Eigen::Ref<const Matrix>& terms, bool as_mean) {
  constexpr double rounding = 1e-3;  // of figures that were summed before they were rounded
  if (terms.cols() < fewest_terms) return false;
  Index proofs = 0;
  for (Index j = row.size() - 1; j >= 0; --j) {
    const auto column = terms.row(j).array();
    const double miss = std::abs((as_mean ? column.mean() : column.sum()) - row[j]);
    if (miss > rounding * std::abs(row[j])) {
      if (j > 0) return false;
      continue;
    }
    // Under a large offset every row is close to the mean.
    const double range = column.maxCoeff() - column.minCoeff();
    if (as_mean && range > 0 && miss > rounding * range) return false;
    if (row[j] != 0 && (as_mean ? range > 0 : (column != 0).count() > 1)) ++proofs;
  }
  return proofs > 1;
}

}  // namespace

std::optional<SummaryRows> find_summary_rows(const Matrix& values) {
  const Index rows = values.cols();
  for (Index row = std::max<Index>(rows - longest_summary, 0); row < rows; ++row) {
    if (sums_up(values.col(row), values.leftCols(row), false)) return SummaryRows{row, rows, "sum"};
    if (sums_up(values.col(row), values.leftCols(row), true)) return SummaryRows{row, rows, "mean"};
  }
  if (sums_up(values.col(0), values.rightCols(rows - 1), false)) return SummaryRows{0, 1, "sum"};
  return std::nullopt;
}

std::string totals_remedy(std::string_view skip) {
  return fmt::format("remove such rows{}. If they are data, set problem.keep_totals = true", skip);
}

}  // namespace mirrorflow
