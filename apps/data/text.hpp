#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mirrorflow {

/// The bytes of a UTF-8 file, without a byte-order mark.
std::string read_text(const std::filesystem::path& path);

std::string_view trimmed(std::string_view text);

/// Takes the first line off `text`, whatever ends it.
std::string_view take_line(std::string_view& text);

/// The whole of `text` as a number, which may be infinite or NaN.
std::optional<double> parse_number(std::string_view text);

/// `text` in quotes for a message: short, and on one line.
std::string shown(std::string_view text);

}  // namespace mirrorflow
