#pragma once

#include <mirrorflow/apps/experiment/toml.hpp>

#include <optional>

namespace mirrorflow {

/// Parses an experiment whose problem.Q is large and made of plain numbers. toml++ takes a third of a
/// microsecond a number, which for such a file is most of the start-up, so Q is read apart. Nothing for any
/// other text, also one with an error.
std::optional<toml::table> parse_with_large_matrix(std::string_view text, const std::string& name);

}  // namespace mirrorflow
