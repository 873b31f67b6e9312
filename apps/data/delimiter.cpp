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

/// The columns that are filled in any row of the usual length. Nothing if most rows with numbers stay whole.
std::optional<std::size_t> usual_width(const std::vector<Record>& rows) {
  // For each number of cells, how many rows have it and how far they are filled.
  std::map<std::size_t, std::pair<std::size_t, std::size_t>> lengths;
  for (const Record& row : rows) {
    if (!has_number(row.cells)) continue;
    auto& [count, width] = lengths[row.cells.size()];
    ++count;
    width = std::max(width, filled_width(row.cells));
  }
  std::pair<std::size_t, std::size_t> usual;
  for (const auto& entry : lengths) usual = std::max(usual, entry.second);
  return usual.second > 1 ? std::optional(usual.second) : std::nullopt;
}

std::optional<Trial> try_delimiter(std::string_view text, char delimiter, const DelimitedOptions& options) {
  const std::vector<Record> rows = FirstRows(text, delimiter, options).rows;
  const auto width = usual_width(rows);
  if (!width) return std::nullopt;
  Trial trial{{delimiter, *width}};
  for (std::size_t k = 0; k < rows.size(); ++k) {
    const Cells& row = rows[k].cells;
    const bool fits = row.size() >= *width && has_number(row);
    if (trial.rows > 0 && (!fits || std::ranges::any_of(row, is_word))) trial.only_numbers = false;
    if (!fits || filled_width(row) > *width) continue;
    if (trial.rows++ == 0 && k > 0) trial.has_header = rows[k - 1].cells.size() == row.size();
    trial.numbers += std::ranges::count_if(row, is_number);
  }
  return trial;
}

}  // namespace

Cut choose_cut(std::string_view text, const std::string& source, const DelimitedOptions& options) {
  if (const auto given = options.delimiter)
    return {*given, usual_width(FirstRows(text, *given, options).rows).value_or(1)};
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
    if (other.merit() == best.merit() && other.numbers > best.numbers) {
      refuse("{}: both {:?} and {:?} cut its rows evenly; add a header{}", source, best.cut.delimiter,
             other.cut.delimiter, options.or_set("delimiter"));
    }
  }
  return best.cut;
}

}  // namespace mirrorflow
