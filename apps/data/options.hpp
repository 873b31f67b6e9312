#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace mirrorflow {

/// What settles an ambiguous file of delimited text: the keys of [problem] with the same names.
struct DelimitedOptions {
  std::optional<bool> header{};
  std::optional<char> decimal{};
  std::optional<char> delimiter{};
  std::optional<bool> row_names{};
  std::optional<bool> comments{};
  std::set<std::size_t> skip_lines{};
  bool keep_totals = false;

  bool has_keys = true;                     ///< false for a file to which those keys do not apply
  std::function<void(std::string)> note{};  ///< hears what the user should know

  /// The end of a remedy, if the user can follow it.
  std::string or_set(std::string_view setting) const {
    return has_keys ? ", or set problem." + std::string(setting) : "";
  }

  /// The same, for leaving these lines out too.
  std::string or_skip(std::set<std::size_t> lines) const;
};

}  // namespace mirrorflow
