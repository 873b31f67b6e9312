#pragma once

#include <mirrorflow/sde/method.hpp>
#include <mirrorflow/sde/time_grid.hpp>

namespace mirrorflow {

/// About the last time at which a min, a max or a condition in t and k changes sides in the method's
/// formulas, however far beyond the grid that is. Minus infinity if none does; one that goes on changing is
/// not counted.
double last_turn(const Method& method, const TimeGrid& grid);

}  // namespace mirrorflow
