#pragma once

#include <mirrorflow/discretize/study/experiment.hpp>

namespace mirrorflow {

/// What a claim may say of one method's state.
struct StateNames {
  Scope scope;
  std::vector<std::pair<std::string, Expression>> states;
};

StateNames names_of(const Experiment& experiment, const MethodSpec& spec, const Method& method);

/// Lists the state in the user's basis and names.
std::string describe(const std::vector<std::pair<std::string, Expression>>& states, const Problem* problem,
                     Vector values);

/// False for a method typed as formulas that single out coordinates.
bool formulas_allow_rotation(const Method& method);

}  // namespace mirrorflow
