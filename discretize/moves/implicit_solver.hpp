#pragma once

#include <mirrorflow/discretize/moves/scheme_step.hpp>

namespace mirrorflow {

/// Finds the y that is its own dual step with the gradient asked at the mix of its mirror image, and leaves
/// y, w, p and G at the solution. A lane that does not converge is noted, and becomes NaN.
void solve_implicit_step(SchemeStep& step);

}  // namespace mirrorflow
