#pragma once

// The checks of how fast a mean falls: a flow's convergence, and a claimed exponent.

#include <mirrorflow/discretize/verify/mean_tests.hpp>
#include <mirrorflow/discretize/verify/resolution.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>

namespace mirrorflow {

/// Adds to an entry what these checks read.
void prepare_rate_checks(Plan& plan, std::size_t entry, bool claims_exponent, const Resolution& resolution);

/// Whether a gap of the entry's problem ends where a run of this method can say nothing more.
bool has_converged(const Evidence& evidence, const std::string& gap, const Resolution& resolution);

Check check_convergence(const Evidence& evidence, const MirrorFlow& flow, const Resolution& resolution);

/// Adds the check `exponent`, and the fitted exponent if the verdict has none.
void judge_exponent(const Evidence& evidence, double claimed, const Resolution& resolution,
                    const Runner& runner, Verdict& verdict);

}  // namespace mirrorflow
