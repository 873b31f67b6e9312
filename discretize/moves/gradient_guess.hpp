#pragma once

// The implicit solve starts from the gradient at mix(w), which lies on the line through the last two query
// points. Extrapolating their gradients gives it, exactly for a quadratic, and saves about one gradient in
// four.

#include <mirrorflow/discretize/moves/scheme_step.hpp>

namespace mirrorflow {

/// Adds the tile that the other two keep their history in.
void start_guessing(MethodState& state);

/// Like ask_at_mix() with sigma taken at x. False if there is no history to guess from.
bool guess_gradient(SchemeStep& step);

/// After the solve, and before x moves. It keeps nothing for mini-batches, or where a gradient costs less
/// than keeping its history would.
void remember_gradient(SchemeStep& step);

}  // namespace mirrorflow
