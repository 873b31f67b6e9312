#include <mirrorflow/apps/data/cells.hpp>
#include <mirrorflow/apps/data/text.hpp>

#include <boost/algorithm/string/replace.hpp>

#include <algorithm>
#include <array>

namespace mirrorflow {

std::optional<double> with_decimal_comma(std::string_view cell) {
  if (cell.ends_with(',') || cell.contains('.')) return std::nullopt;
  return parse_number(boost::replace_first_copy(std::string(cell), ",", "."));
}

bool is_missing(std::string_view cell) {
  constexpr auto words = std::to_array<std::string_view>(
      {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "--", ".", "missing"});
  return is_one_of(cell, words);
}

bool is_number(std::string_view cell) { return parse_number(cell) || with_decimal_comma(cell); }

bool is_word(std::string_view cell) { return !is_missing(cell) && !is_number(cell); }

bool is_digits(std::string_view cell) {
  return !cell.empty() && cell.find_first_not_of("0123456789") == std::string_view::npos;
}

bool has_number(const Cells& row) { return std::ranges::any_of(row, is_number); }

std::size_t filled_width(const Cells& row) {
  return std::ranges::find_if_not(row.rbegin(), row.rend(), &std::string_view::empty).base() - row.begin();
}

}  // namespace mirrorflow
