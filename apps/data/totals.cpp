#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/data/totals.hpp>
#include <mirrorflow/lib/error.hpp>

#include <array>

namespace mirrorflow {

namespace {

constexpr Index fewest_terms = 3;  // two rows add up to a third in many a small example
/// How many rows of statistics may stand below a table; pandas' describe() has eight.
constexpr Index longest_summary = 12;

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

void TotalLabels::see(std::string_view label, std::size_t line, std::size_t row) {
  constexpr auto totals = std::to_array<std::string_view>({"total", "totals", "subtotal", "sub-total"});
  constexpr auto others = std::to_array<std::string_view>(
      {"sum", "mean", "average", "avg", "median", "count", "std", "stdev", "all", "overall"});
  // Spreadsheets write "East Total", "Avg.:" and "Total (n=6)".
  std::string_view word = label.substr(0, label.find('('));
  word = word.substr(0, word.find_last_not_of(":. ") + 1);
  const bool other = is_one_of(word, others);
  word.remove_prefix(word.rfind(' ') + 1);
  const bool total = is_one_of(word, totals);
  if (lines_.empty() && (total || other)) {
    first_label_ = label;
    first_row_ = row;
  }
  if (total || other) lines_.insert(line);
  if (!lines_.empty() && row < first_row_ + longest_summary) lines_from_first_.insert(line);
  says_total_ = says_total_ || total;
}

void TotalLabels::check(std::size_t rows, const std::string& source, const DelimitedOptions& options) const {
  if (lines_.empty() || options.keep_totals) return;
  const bool ends_table = first_row_ >= fewest_terms && rows <= first_row_ + longest_summary;
  if (!ends_table && (2 * lines_.size() > rows || (!says_total_ && first_row_ + lines_.size() < rows)))
    return;
  constexpr std::size_t most_listed = 20;
  // Data may go on below a subtotal, and hardly does below a mean.
  const std::set<std::size_t>& doubted = ends_table && !says_total_ ? lines_from_first_ : lines_;
  refuse("{}, line {} is labelled {}, so it may sum up other rows; {}", source, *lines_.begin(),
         shown(first_label_), totals_remedy(doubted.size() <= most_listed ? options.or_skip(doubted) : ""));
}

std::string totals_remedy(std::string_view skip) {
  return fmt::format("remove such rows{}. If they are data, set problem.keep_totals = true", skip);
}

}  // namespace mirrorflow
