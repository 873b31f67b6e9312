#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

namespace mirrorflow {

/// A place where a comparison changes its answer. The two ends are a few last bits to either side.
struct Switch {
  double before;
  double after;
};

/// In order, all switches in [low, high] of the comparisons that read the scalar `variable` and nothing else.
/// Interval arithmetic rules them out elsewhere, so a narrow window is found too. Refuses too many.
std::vector<Switch> switches_of(std::span<const Expression> formulas, Variable variable, double low,
                                double high);

/// Whether some comparison reads a variable that `wanted` accepts.
bool has_condition_on(std::span<const Expression> formulas, const std::function<bool(Variable)>& wanted);

}  // namespace mirrorflow
