#pragma once

// Whether the paths of a run stayed where its other checks mean something, and whose fault it is if not.

#include <mirrorflow/discretize/verify/mean_tests.hpp>
#include <mirrorflow/lib/problem.hpp>

namespace mirrorflow {

namespace incident {
inline const std::string left_set = "left the set";
}  // namespace incident

/// Makes the entry note the paths whose position leaves the problem's set.
void watch_set(Entry& entry, const Problem& problem);

/// `paths`, if any failed or left the set.
std::optional<Check> check_paths(const Evidence& evidence);

}  // namespace mirrorflow
