#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/data/totals.hpp>
#include <mirrorflow/lib/error.hpp>

#include <array>

namespace mirrorflow {

bool ends_with_sums(const Matrix& values) {
  constexpr double rounding = 1e-3;  // of figures that were summed before they were rounded
  constexpr Index fewest_terms = 3;  // two rows add up to a third in many a small example
  const Index terms = values.cols() - 1;
  if (terms < fewest_terms) return false;
  Index proofs = 0;
  for (Index j = values.rows() - 1; j >= 0; --j) {
    const auto above = values.row(j).head(terms).array();
    const bool adds_up = std::abs(above.sum() - values(j, terms)) <= rounding * std::abs(values(j, terms));
    if (!adds_up && j > 0) return false;
    if (adds_up && values(j, terms) != 0 && (above != 0).count() > 1) ++proofs;
  }
  return proofs > 1;
}

void TotalLabels::see(std::string_view label, std::size_t line, std::size_t row) {
  constexpr auto totals = std::to_array<std::string_view>({"total", "totals", "subtotal", "sub-total"});
  constexpr auto others = std::to_array<std::string_view>({"sum", "mean", "average", "all", "overall"});
  // Spreadsheets write "East Total" and "Grand Total".
  std::string_view word = label.substr(0, label.find_last_not_of(':') + 1);
  const bool other = is_one_of(word, others);
  word.remove_prefix(word.rfind(' ') + 1);
  const bool total = is_one_of(word, totals);
  if (!total && !other) return;
  if (lines_.empty()) {
    first_label_ = label;
    first_row_ = row;
  }
  lines_.insert(line);
  says_total_ = says_total_ || total;
}

void TotalLabels::check(std::size_t rows, const std::string& source, const DelimitedOptions& options) const {
  if (lines_.empty() || options.keep_totals || 2 * lines_.size() > rows) return;
  if (!says_total_ && first_row_ + lines_.size() < rows) return;
  constexpr std::size_t most_listed = 20;
  refuse("{}, line {} is labelled {}, so it may sum up other rows; {}", source, *lines_.begin(),
         shown(first_label_), totals_remedy(lines_.size() <= most_listed ? options.or_skip(lines_) : ""));
}

std::string totals_remedy(std::string_view skip) {
  return fmt::format("remove such rows{}. If they are data, set problem.keep_totals = true", skip);
}

}  // namespace mirrorflow
