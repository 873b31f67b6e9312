#pragma once

#include <mirrorflow/discretize/observers/claim.hpp>
#include <mirrorflow/discretize/verify/mean_tests.hpp>

namespace mirrorflow {

/// Along an SDE: balance, decay and bound.
Verdict check_claim(const Evidence& evidence, const LyapunovClaim& claim, const Runner& runner);
/// Along a discrete method: decay, on every step without noise and else in the mean between inspections.
Verdict check_discrete_claim(const Evidence& evidence, const LyapunovClaim& claim);

}  // namespace mirrorflow
