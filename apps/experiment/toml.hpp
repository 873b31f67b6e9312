#pragma once

// toml++ with its code in one source file, and its fast, exact number conversions turned on.

#include <mirrorflow/discretize/study/key_path.hpp>

#define TOML_HEADER_ONLY 0
#define TOML_FLOAT_CHARCONV 1
#include <toml++/toml.h>

#include <string>
#include <vector>

namespace mirrorflow {

/// The keys in the order that the user wrote them, then those added since.
std::vector<std::string> keys_in_order(const toml::table& table);

KeyValue key_value(const toml::node& node);

/// A key's value under `root`, with its line if it was parsed from `file`.
Origin::Written written_at(const toml::table& root, const KeyPath& key, const std::string& file);

/// A value on one line, with numbers that read back exactly.
std::string toml_value(const toml::node& node);

/// A whole experiment file.
std::string toml_text(const KeyValue& tables);

}  // namespace mirrorflow
