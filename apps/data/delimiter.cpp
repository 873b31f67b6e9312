#include <mirrorflow/apps/data/delimiter.hpp>
#include <mirrorflow/apps/data/records.hpp>
#include <mirrorflow/lib/error.hpp>

#include <algorithm>
#include <map>

namespace mirrorflow {

namespace {

/// What a delimiter makes of the first rows.
struct Trial {
  Cut cut;
  std::size_t rows = 0;     ///< with numbers, that have the table's width
  std::size_t numbers = 0;  ///< in those rows
  bool has_header = false;
  bool only_numbers = true;  ///< every row from the second of those on fits, and has no word

  auto merit() const { return std::pair(only_numbers && rows > 1, rows + (has_header ? 1 : 0)); }
};

/// Nothing if it does not cut most rows with numbers.
std::optional<std::size_t> usual_width(const std::vector<Record>& rows) {
  std::map<std::size_t, std::size_t> rows_of_width;
  for (const Record& row : rows) {
    if (has_number(row.cells)) ++rows_of_width[filled_width(row.cells)];
  }
  const auto usual = std::ranges::max_element(
      rows_of_width, {}, [](const auto& entry) { return std::pair(entry.second, entry.first); });
  return usual == rows_of_width.end() || usual->first == 1 ? std::nullopt : std::optional(usual->first);
}

std::optional<Trial> try_delimiter(std::string_view text, char delimiter, const DelimitedOptions& options) {
  const std::vector<Record> rows = Sample(text, delimiter, options).rows;
  const auto width = usual_width(rows);
  if (!width) return std::nullopt;
  Trial trial{{delimiter, *width}};
  for (std::size_t k = 0; k < rows.size(); ++k) {
    const Cells& row = rows[k].cells;
    const bool fits = row.size() >= *width && has_number(row);
    if (trial.rows > 0 && (!fits || std::ranges::any_of(row, is_word))) trial.only_numbers = false;
    if (!fits || row.size() > std::max(*width, rows.back().cells.size())) continue;
    if (trial.rows++ == 0 && k > 0) trial.has_header = filled_width(rows[k - 1].cells) == *width;
    trial.numbers += std::ranges::count_if(row, is_number);
  }
  return trial;
}

}  // namespace

Cut choose_cut(std::string_view text, const std::string& source, const DelimitedOptions& options) {
  if (const auto given = options.delimiter)
    return {*given, usual_width(Sample(text, *given, options).rows).value_or(1)};
  // Of equals the first wins, since the later ones are the more likely to stand within a cell.
  std::vector<Trial> trials;
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    const auto trial = try_delimiter(text, delimiter, options);
    // A space also cuts at tabs, but loses empty cells and splits 1 234.
    const bool repeats_tabs = trial && delimiter == ' ' && !trials.empty() &&
                              trials[0].cut.delimiter == '\t' && 2 * trials[0].rows > trial->rows;
    if (trial && !repeats_tabs) trials.push_back(*trial);
  }
  if (trials.empty()) return {};
  const Trial& best = *std::ranges::max_element(trials, {}, &Trial::merit);
  for (const Trial& other : trials) {
    if (other.cut.delimiter != ' ' && other.merit() == best.merit() && other.numbers > best.numbers) {
      refuse("{}: both {:?} and {:?} cut its rows evenly; add a header{}", source, best.cut.delimiter,
             other.cut.delimiter, options.or_set("delimiter"));
    }
  }
  return best.cut;
}

}  // namespace mirrorflow
