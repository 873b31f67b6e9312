#pragma once

#include <string_view>
#include <vector>

namespace mirrorflow {

/// Cuts delimited text into records of trimmed cells. A space as delimiter stands for any run of blanks.
class RecordReader {
 public:
  RecordReader(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  /// Skips rows with no content; false at the end. Quoted cells lose their quotes, and doubled ones stay
  /// doubled.
  bool next(std::vector<std::string_view>& cells);

  /// Where the last record began, from 1.
  std::size_t line() const { return line_; }

 private:
  void read_record(std::vector<std::string_view>& cells);
  std::string_view read_cell();
  bool ends_cell(char c) const {
    return c == delimiter_ || c == '\n' || c == '\r' || (delimiter_ == ' ' && c == '\t');
  }
  void skip_blanks();

  std::string_view rest_;
  char delimiter_;
  std::size_t line_ = 0;
  std::size_t next_line_ = 1;
};

}  // namespace mirrorflow
