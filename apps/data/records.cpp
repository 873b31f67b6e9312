#include <mirrorflow/apps/data/records.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

#include <algorithm>
#include <array>

namespace mirrorflow {

std::size_t comment_mark(std::string_view line) {
  if (!line.starts_with('#')) return line.starts_with('%') ? 1 : line.starts_with("//") ? 2 : 0;
  constexpr std::array spreadsheet_errors{"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
  return std::ranges::any_of(spreadsheet_errors, [&](const char* cell) { return line.starts_with(cell); })
             ? 0
             : 1;
}

bool RecordReader::next(Record& record, std::size_t left_alone) {
  while (rest_.size() > left_alone) {
    if (next_line_ % 64 == 0) stop_if_interrupted();
    record.line = next_line_++;
    if (options_->skip_lines.contains(record.line)) {
      take_line(rest_);
      continue;
    }
    skip_blanks();
    record.is_comment = at_comment();
    if (record.is_comment) {
      // A quote in a comment must not reach into the next line.
      const std::string_view line = take_line(rest_);
      RecordReader(line.substr(comment_mark(line)), delimiter_, *options_).read_cells(record);
    } else {
      read_cells(record);
      next_line_ += record.breaks;
    }
    if (!std::ranges::all_of(record.cells, &std::string_view::empty)) return true;
  }
  return false;
}

bool RecordReader::at_comment() const {
  if (comment_mark(rest_) == 0) return false;
  return options_->comments.value_or(rest_[0] == '#' && rest_.substr(1, 1).find_first_not_of(" \t\r\n") != 0);
}

void RecordReader::read_cells(Record& record) {
  const std::string_view::iterator start = rest_.begin();
  Cells& cells = record.cells;
  cells.clear();
  record.breaks = 0;
  while (true) {
    skip_blanks();
    const bool opens = rest_.starts_with('"') || rest_.starts_with('\'');
    if (const auto quoted = opens ? read_quoted(record) : std::nullopt) {
      cells.push_back(trimmed(*quoted));
    } else {
      const std::string_view cell(rest_.begin(),
                                  std::ranges::find_if(rest_, [&](char c) { return ends_cell(c); }));
      rest_.remove_prefix(cell.size());
      cells.push_back(trimmed(cell));
    }
    if (rest_.empty() || rest_.front() == '\n' || rest_.front() == '\r') break;
    rest_.remove_prefix(1);
  }
  record.text = {start, rest_.begin()};
  if (delimiter_ == ' ' && cells.size() > 1 && cells.back().empty() && ends_cell(record.text.back()))
    cells.pop_back();
  take_line(rest_);
}

void RecordReader::skip_blanks() {
  while (!rest_.empty() && (rest_.front() == ' ' || (rest_.front() == '\t' && delimiter_ != '\t')))
    rest_.remove_prefix(1);
}

/// Only a double quote may span lines, and a quote that does not end its cell is an ordinary character.
std::optional<std::string_view> RecordReader::read_quoted(Record& record) {
  const char quote = rest_.front();
  std::size_t close = rest_.find(quote, 1);
  while (close != std::string_view::npos && close + 1 < rest_.size() && rest_[close + 1] == quote)
    close = rest_.find(quote, close + 2);
  if (close == std::string_view::npos) return std::nullopt;
  const std::size_t after =
      delimiter_ == ' ' ? close + 1 : std::min(rest_.find_first_not_of(' ', close + 1), rest_.size());
  if (after < rest_.size() && !ends_cell(rest_[after])) return std::nullopt;
  const std::string_view cell = rest_.substr(1, close - 1);
  const std::size_t breaks = line_ends(cell);
  if (breaks > 0 && quote != '"') return std::nullopt;
  record.breaks += breaks;
  rest_.remove_prefix(after);
  return cell;
}

FirstRows::FirstRows(std::string_view text, char delimiter, const DelimitedOptions& options) {
  constexpr std::ptrdiff_t enough_bytes = 1 << 20;
  constexpr std::size_t fewest_rows = 12;
  constexpr std::size_t enough_rows = 100;
  constexpr std::size_t enough_comments = 10'000;
  RecordReader reader(text, delimiter, options);
  for (Record record; rows.size() < enough_rows && reader.next(record);) {
    if (!record.is_comment) rows.push_back(record);
    if (record.is_comment && comments.size() < enough_comments) comments.push_back(record);
    if (rows.size() >= fewest_rows && record.text.end() - text.begin() > enough_bytes) break;
  }
}

}  // namespace mirrorflow
