#pragma once

// Whether the paths of a run stayed where its other checks mean something, and whose fault it is if not.

#include <mirrorflow/discretize/verify/mean_tests.hpp>

namespace mirrorflow {

/// `paths`, if any failed or left the set.
std::optional<Check> check_paths(const Evidence& evidence);

}  // namespace mirrorflow
