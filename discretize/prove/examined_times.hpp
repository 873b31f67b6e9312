#pragma once

#include <mirrorflow/lib/formula/expression.hpp>
#include <mirrorflow/sde/time_grid.hpp>

namespace mirrorflow::proof {

/// Where a claim that changes is decided. These are values of k, as steps done, or of t: the run's, samples
/// out to a million, and those beside each number that the formulas name or step at which a condition of
/// theirs turns.
std::vector<double> examined_times(const TimeGrid& grid, bool is_continuous,
                                   std::span<const Expression> formulas);

}  // namespace mirrorflow::proof
