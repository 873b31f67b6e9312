#pragma once

// What a cell of delimited text holds.

#include <optional>
#include <string_view>
#include <vector>

namespace mirrorflow {

using Cells = std::vector<std::string_view>;

std::optional<double> with_decimal_comma(std::string_view cell);

/// Empty, NA or the like.
bool is_missing(std::string_view cell);
/// With either decimal mark.
bool is_number(std::string_view cell);
bool is_word(std::string_view cell);
bool is_digits(std::string_view cell);

bool has_number(const Cells& row);

/// Without the empty cells at its end: rows end in as many delimiters as a spreadsheet had touched columns.
std::size_t filled_width(const Cells& row);

}  // namespace mirrorflow
