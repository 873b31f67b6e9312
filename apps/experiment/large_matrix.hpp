#pragma once

#include <mirrorflow/apps/experiment/toml.hpp>

#include <map>
#include <optional>

namespace mirrorflow {

/// An experiment's tables. toml++ takes a third of a microsecond and 100 bytes a number, so a large problem.Q
/// is kept apart, and the tables have only its first row, for messages.
struct Tables {
  toml::table root;
  SharedMatrix large_q{};
  std::map<std::string, std::string> checksums{};  ///< of the files that a saved experiment read, by name
};

/// Parses an experiment whose problem.Q is large, square and made of plain numbers. Nothing for any other
/// text, also one with an error.
std::optional<Tables> parse_with_large_matrix(std::string_view text, const std::string& name,
                                              std::size_t least_rows = large_matrix_rows);

}  // namespace mirrorflow
