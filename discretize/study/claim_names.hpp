#pragma once

#include <mirrorflow/discretize/study/experiment.hpp>

namespace mirrorflow {

/// The names that a claim about this method may read.
Scope claim_scope(const Experiment& experiment, const MethodSpec& spec, const Method& method);

/// Lists the values of the blocks, in the user's basis and names.
std::string describe(const StateLayout& blocks, const Problem* problem, Vector values);

}  // namespace mirrorflow
