#pragma once

#include <mirrorflow/discretize/study/experiment.hpp>

namespace mirrorflow {

/// The names that a claim about this method may read.
Scope claim_scope(const Experiment& experiment, const MethodSpec& spec, const Method& method);

}  // namespace mirrorflow
