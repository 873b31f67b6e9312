#pragma once

#include <mirrorflow/discretize/search/chart.hpp>
#include <mirrorflow/discretize/verify/verdict.hpp>

namespace mirrorflow {

/// `positivity`: whether a claimed V is bounded below, and what the claim then gives. `bound` is that on the
/// mean of V at the end of the run, or NaN if the claim gives none. It returns the point of the chart's
/// states at which V was least.
std::optional<Vector> check_positivity(const Subject& subject, const Chart& chart, double bound,
                                       Verdict& verdict);

}  // namespace mirrorflow
