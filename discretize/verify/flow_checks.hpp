#pragma once

#include <mirrorflow/discretize/verify/mean_tests.hpp>
#include <mirrorflow/discretize/verify/resolution.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>

namespace mirrorflow {

/// Adds to an entry whose method keeps a ledger the quantities that its checks read.
void prepare_flow_checks(Plan& plan, std::size_t entry, const MirrorFlow& flow);

/// balance, decay, bound and convergence.
Verdict check_flow(const Evidence& evidence, const MirrorFlow& flow, const Resolution& resolution,
                   const Runner& runner);

}  // namespace mirrorflow
