#pragma once

#include <mirrorflow/apps/data/cells.hpp>
#include <mirrorflow/apps/data/options.hpp>

namespace mirrorflow {

struct Record {
  Cells cells;              ///< trimmed and without their quotes; doubled ones stay doubled
  std::string_view text;    ///< as written, from its first cell on
  std::size_t line = 0;     ///< where it begins, from 1
  std::size_t breaks = 0;   ///< line ends within its quotes
  bool is_comment = false;  ///< if so, the cells are what follows the mark
};

/// The length of the #, % or // with which a line starts, or 0.
std::size_t comment_mark(std::string_view line);

/// Cuts delimited text into records. A space as delimiter stands for any run of blanks.
class RecordReader {
 public:
  /// `options` says which lines are comments or skipped, and must outlive it.
  RecordReader(std::string_view text, char delimiter, const DelimitedOptions& options,
               std::size_t first_line = 1)
      : rest_(text), delimiter_(delimiter), options_(&options), next_line_(first_line) {}

  /// Skips rows with no content; false at the end. It begins no record within the last `left_alone` bytes.
  bool next(Record& record, std::size_t left_alone = 0);
  std::string_view rest() const { return rest_; }
  std::size_t next_line() const { return next_line_; }

 private:
  bool at_comment() const;
  void read_cells(Record& record);
  std::optional<std::string_view> read_quoted(Record& record);
  bool ends_cell(char c) const {
    return c == delimiter_ || c == '\n' || c == '\r' || (delimiter_ == ' ' && c == '\t');
  }
  void skip_blanks();

  std::string_view rest_;
  char delimiter_;
  const DelimitedOptions* options_;
  std::size_t next_line_;
};

/// The start of a file, by which its layout is judged.
struct FirstRows {
  std::vector<Record> rows;
  std::vector<Record> comments;

  FirstRows(std::string_view text, char delimiter, const DelimitedOptions& options);
};

}  // namespace mirrorflow
