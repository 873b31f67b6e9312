#pragma once

#include <mirrorflow/sde/sde.hpp>
#include <mirrorflow/sde/time_grid.hpp>

namespace mirrorflow {

/// The least level whose substeps do not jump over what an SDE's formulas do in t alone, such as a short
/// pulse. No comparison of steps shows what all of them miss. It looks at half a million times.
int level_that_sees_time(const Sde& sde, const TimeGrid& grid);

}  // namespace mirrorflow
