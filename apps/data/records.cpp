#include <mirrorflow/apps/data/records.hpp>
#include <mirrorflow/apps/data/text.hpp>

#include <algorithm>

namespace mirrorflow {

bool RecordReader::next(std::vector<std::string_view>& cells) {
  while (!rest_.empty()) {
    read_record(cells);
    if (!std::ranges::all_of(cells, &std::string_view::empty)) return true;
  }
  return false;
}

void RecordReader::read_record(std::vector<std::string_view>& cells) {
  cells.clear();
  line_ = next_line_++;
  while (true) {
    cells.push_back(read_cell());
    if (rest_.empty() || rest_.front() == '\n' || rest_.front() == '\r') break;
    rest_.remove_prefix(1);
  }
  if (delimiter_ == ' ' && cells.size() > 1 && cells.back().empty()) cells.pop_back();
  take_line(rest_);
}

void RecordReader::skip_blanks() {
  while (!rest_.empty() && (rest_.front() == ' ' || (rest_.front() == '\t' && delimiter_ != '\t')))
    rest_.remove_prefix(1);
}

std::string_view RecordReader::read_cell() {
  skip_blanks();
  if (!rest_.empty() && (rest_.front() == '"' || rest_.front() == '\'')) {
    // Only a double quote may span lines, and a quote that does not end its cell is an ordinary character.
    const char quote = rest_.front();
    const std::string_view reach = quote == '"' ? rest_ : rest_.substr(0, rest_.find_first_of("\r\n"));
    std::size_t close = reach.find(quote, 1);
    while (close != std::string_view::npos && close + 1 < reach.size() && reach[close + 1] == quote)
      close = reach.find(quote, close + 2);
    if (close != std::string_view::npos) {
      const std::size_t after =
          delimiter_ == ' ' ? close + 1 : std::min(rest_.find_first_not_of(' ', close + 1), rest_.size());
      const std::string_view cell = rest_.substr(1, close - 1);
      const auto breaks = std::ranges::count(cell, '\n');
      // Two stray quotes must not swallow the rows between them.
      const bool swallows_rows = breaks > 1 && std::ranges::count(cell, delimiter_) >= breaks;
      if ((after == rest_.size() || ends_cell(rest_[after])) && !swallows_rows) {
        next_line_ += breaks;
        rest_.remove_prefix(after);
        return trimmed(cell);
      }
    }
  }
  const std::string_view cell(rest_.begin(),
                              std::ranges::find_if(rest_, [&](char c) { return ends_cell(c); }));
  rest_.remove_prefix(cell.size());
  return trimmed(cell);
}

}  // namespace mirrorflow
