#pragma once

// A claim is not to blame for a constant that was chosen for the user: an estimated L, or a default mu.

#include <mirrorflow/discretize/verify/mean_tests.hpp>
#include <mirrorflow/discretize/verify/resolution.hpp>

namespace mirrorflow {

/// Whether L comes from sampled points, and not from a bound or from the user.
bool has_estimated_smoothness(const Problem& problem);

/// Makes a discrete method note the steps on which f bends more than L allows, between its point, the optimum
/// and, if it keeps one as a scheme does, its query point. The run ends at t1.
void watch_curvature(Entry& entry, const Problem& problem, const Resolution& resolution, bool has_query,
                     double t1);

/// Makes inconclusive each violation that such a step may have caused.
void excuse_estimated_smoothness(const Evidence& evidence, Verdict& verdict);

/// The same for the ledger's inequalities, if f is convex but less so than mu says.
void excuse_default_mu(const Evidence& evidence, Verdict& verdict);

}  // namespace mirrorflow
