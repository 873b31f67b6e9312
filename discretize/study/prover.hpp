#pragma once

#include <mirrorflow/discretize/proof.hpp>
#include <mirrorflow/discretize/study/experiment.hpp>

namespace mirrorflow {

/// All that `prove` finds for one method, whose settings have their defaults.
Proof prove(const Experiment& experiment, const MethodSpec& spec);

}  // namespace mirrorflow
