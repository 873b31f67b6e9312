#pragma once

#include <mirrorflow/discretize/observers/claim.hpp>
#include <mirrorflow/discretize/verify/mean_tests.hpp>

namespace mirrorflow {

/// The blocks that the claim reads, and those from which their next values come. The first always counts, and
/// without a claim all do.
std::vector<bool> blocks_that_matter(const Method& method, const LyapunovClaim* claim);
/// Lists the values of those, in the user's basis and names.
std::function<std::string(const Vector&)> state_describer(const Method& method, const LyapunovClaim* claim,
                                                          std::shared_ptr<const Problem> problem);

/// The bound that a claim gives on the mean of V at the end of a run, which begins after `first_step` steps;
/// NaN if it gives none.
double claimed_bound(const Evidence& evidence, const LyapunovClaim& claim, double first_step);

/// Along an SDE: balance, decay and bound.
Verdict check_claim(const Evidence& evidence, const LyapunovClaim& claim, const Runner& runner);
/// Along a discrete method: decay, on every step without noise and else in the mean between inspections.
Verdict check_discrete_claim(const Evidence& evidence, const LyapunovClaim& claim);

}  // namespace mirrorflow
