#pragma once

#include <mirrorflow/lib/geometry.hpp>
#include <mirrorflow/lib/objective.hpp>

namespace mirrorflow {

/// A minimiser of the objective over the set, to rounding. Of several it takes the one nearest `start` if
/// that is free of the constraints, else the limit of a descent from `start`. Refuses an objective that has
/// no minimum.
Vector find_optimum(const Objective& objective, const Geometry& geometry, const Vector& start,
                    double smoothness);

}  // namespace mirrorflow
