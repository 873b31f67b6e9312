#pragma once

#include <mirrorflow/lib/formula/rule.hpp>

#include <optional>

namespace mirrorflow {

/// A formula as a user would type it, with numbers for its parameters and `grad` for `G`. Nothing if it reads
/// a variable that `names` lacks, has a part that cannot be typed, or would be too long to read back.
std::optional<std::string> printed(const Expression& formula, const StateLayout& names);

}  // namespace mirrorflow
