#pragma once

#include <mirrorflow/apps/data/cells.hpp>
#include <mirrorflow/apps/data/options.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/lib/tile.hpp>

namespace mirrorflow {

/// Keeps track of which decimal mark a file uses, and of whether that is beyond doubt.
class DecimalMarks {
 public:
  DecimalMarks(std::optional<char> given, std::size_t columns) : given_(given), columns_(columns) {}

  /// NaN if it is no number. `plain` is what parse_number() made of it, or NaN.
  double parse(std::string_view cell, double plain, std::size_t line, std::size_t column) {
    if (!std::isnan(plain)) {
      if (!point_.certain) {
        const bool dotted = cell.contains('.');
        if (dotted) point_.see(cell, '.', line);
        columns_[column].whole = columns_[column].whole || !dotted;
        columns_[column].padded = columns_[column].padded || (dotted && cell.ends_with('0'));
      }
      return given_ == ',' && point_.line > 0 ? not_a_number : plain;
    }
    const auto value = given_ == '.' ? std::nullopt : with_decimal_comma(cell);
    if (value && !comma_.certain) comma_.see(cell, ',', line);
    return value.value_or(not_a_number);
  }

  /// Refuses a file whose numbers could be read in two ways.
  void check(const std::string& source, char delimiter, const DelimitedOptions& options) const;

 private:
  struct Mark {
    std::size_t line = 0;
    std::string_view example;
    bool certain = false;

    void see(std::string_view cell, char mark, std::size_t where);
  };

  struct Column {
    bool whole = false;
    bool padded = false;
  };

  std::optional<char> given_;
  std::vector<Column> columns_;
  Mark point_;
  Mark comma_;
};

}  // namespace mirrorflow
