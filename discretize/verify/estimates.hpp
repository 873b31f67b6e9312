#pragma once

// A claim is not to blame for a constant that was chosen for the user: an estimated L, or a default mu.

#include <mirrorflow/discretize/verify/mean_tests.hpp>
#include <mirrorflow/discretize/verify/resolution.hpp>

namespace mirrorflow {

/// Whether L comes from sampled points, and not from a bound or from the user.
bool has_estimated_smoothness(const Problem& problem);

/// Makes inconclusive each violation that a step on which f bent more than L allows may have caused.
void excuse_estimated_smoothness(const Evidence& evidence, Verdict& verdict);

/// The same for the ledger's inequalities, if f is convex but less so than mu says.
void excuse_default_mu(const Evidence& evidence, Verdict& verdict);

}  // namespace mirrorflow
