#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/data/totals.hpp>
#include <mirrorflow/lib/error.hpp>

#include <array>

namespace mirrorflow {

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

}  // namespace mirrorflow
