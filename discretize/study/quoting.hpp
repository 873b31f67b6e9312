#pragma once

// Users' text in messages.

#include <string>
#include <string_view>

namespace mirrorflow {

inline std::string_view trimmed(std::string_view text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

bool is_utf8(std::string_view text);

/// `text` in quotes for a message: short, on one line and in UTF-8. It says so if `text` is not.
std::string shown(std::string_view text);

}  // namespace mirrorflow
