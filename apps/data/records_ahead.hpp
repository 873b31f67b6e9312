#pragma once

#include <mirrorflow/apps/data/records.hpp>
#include <mirrorflow/lib/tile.hpp>

namespace mirrorflow {

/// The records that a RecordReader gives, cut and converted on all threads.
class RecordsAhead {
 public:
  struct Row : Record {
    std::vector<double> numbers;  ///< what parse_number() makes of `columns`, or NaN, until one is missing
  };

  /// `options` and `columns` must outlive it.
  RecordsAhead(std::string_view text, char delimiter, const DelimitedOptions& options,
               const std::vector<Index>& columns)
      : rest_(text), delimiter_(delimiter), options_(options), columns_(columns) {}

  /// Null at the end. The row lasts until the next call.
  const Row* next();

 private:
  /// Its rows are kept for the next one, whose cells then need no new memory.
  struct Part {
    std::vector<Row> rows;
    std::size_t count = 0;
    std::string_view rest;
    std::size_t next_line = 0;
  };

  void read_ahead();

  std::string_view rest_;
  std::size_t next_line_ = 1;
  char delimiter_;
  const DelimitedOptions& options_;
  const std::vector<Index>& columns_;
  std::vector<Part> parts_;
  std::size_t good_parts_ = 0;
  std::size_t part_ = 0;
  std::size_t row_ = 0;
};

}  // namespace mirrorflow
