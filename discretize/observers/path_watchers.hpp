// Observers that only note incidents: places where the assumptions behind a check fail. The method, which
// must have a problem, must outlive them.
#pragma once

#include <mirrorflow/discretize/verify/resolution.hpp>
#include <mirrorflow/sde/observer.hpp>

namespace mirrorflow {

namespace incident {
inline const std::string left_set = "left the set";
inline const std::string steep = "steep";
inline const std::string steep_late = "steep late";  ///< in the decade over which slopes are fitted
/// On the step of the first incident of this kind.
inline std::string steep_with(const std::string& rise) { return "steep, and " + rise; }
}  // namespace incident

/// Notes the paths whose position leaves the problem's set.
std::shared_ptr<const Observer> set_watcher(const Method& method);

/// Notes the steps of a discrete method on which f bends more than L allows, between its point, the optimum
/// and a scheme's query point. It must come after the ledger and the claim. The run ends at t1.
std::shared_ptr<const Observer> curvature_watcher(const Method& method, const Resolution& resolution,
                                                  double t1);

}  // namespace mirrorflow
