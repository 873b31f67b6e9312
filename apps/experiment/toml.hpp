#pragma once

// toml++ with its code in one source file, and its fast, exact number conversions turned on.

#define TOML_HEADER_ONLY 0
#define TOML_FLOAT_CHARCONV 1
#include <toml++/toml.h>

#include <string>
#include <vector>

namespace mirrorflow {

template <class Range>
toml::array to_array(const Range& values) {
  toml::array array;
  for (const auto& value : values) array.push_back(value);
  return array;
}

/// The keys in the order that the user wrote them, then those added since.
std::vector<std::string> keys_in_order(const toml::table& table);

/// A number that reads back exactly, and as a real.
void append_real(double value, std::string& out);

/// A key, in quotes if it needs them.
std::string key_text(const std::string& key);

/// A value on one line, with numbers that read back exactly.
std::string toml_value(const toml::node& node);

/// A whole experiment file.
std::string toml_text(const toml::table& root);

}  // namespace mirrorflow
