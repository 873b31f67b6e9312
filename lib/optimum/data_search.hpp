#pragma once

#include <mirrorflow/lib/optimum/optimum.hpp>

namespace mirrorflow {

/// find_optimum(), checked and corrected from the data where a regression's columns are nearly dependent, as
/// timestamps and an intercept are. Refuses where rounding hides the least value.
Vector find_checked_optimum(const Objective& objective, const Geometry& geometry, const Vector& start,
                            const CurvatureBound& curvature);

}  // namespace mirrorflow
