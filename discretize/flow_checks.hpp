#pragma once

#include <mirrorflow/discretize/mean_tests.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>

namespace mirrorflow {

/// Adds to an entry whose method keeps a ledger the quantities that its checks read.
void prepare_flow_checks(Plan& plan, std::size_t entry, const MirrorFlow& flow);

/// balance, decay, bound and convergence.
Verdict check_flow(const Evidence& evidence, const MirrorFlow& flow, const Runner& runner);

/// The mean gap below which a run of this method says nothing more.
double rounding_level(const Evidence& evidence, const Problem& problem);

}  // namespace mirrorflow
