#pragma once

#include <mirrorflow/discretize/verify/mean_tests.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>

namespace mirrorflow {

/// balance, decay and bound.
Verdict check_flow(const Evidence& evidence, const MirrorFlow& flow, const Runner& runner);

}  // namespace mirrorflow
