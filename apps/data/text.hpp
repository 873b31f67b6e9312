#pragma once

#include <mirrorflow/discretize/study/quoting.hpp>

#include <charconv>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mirrorflow {

/// The bytes of a UTF-8 file, without a byte-order mark.
std::string read_text(const std::filesystem::path& path);

/// Takes the first line off `text`, whatever ends it.
std::string_view take_line(std::string_view& text);

/// Of any kind.
std::size_t line_ends(std::string_view text);

/// The whole of `text` as a number, which may be infinite or NaN.
/// Inline, since returning the optional through memory would cost as much as the parsing.
inline std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// In any letter case; the words are in lower case.
bool is_one_of(std::string_view text, std::span<const std::string_view> words);

}  // namespace mirrorflow
