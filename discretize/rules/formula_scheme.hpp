#pragma once

#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/lib/formula/parser.hpp>

namespace mirrorflow {

/// A discretization typed as formulas; docs/your-own.md lists the names that they may use.
struct SchemeFormulas {
  std::vector<std::string> updates;                           ///< "name = formula", in order
  std::vector<std::pair<std::string, std::string>> states{};  ///< states beside x and y, with their starts
  std::optional<std::string> allowance{};

  /// Whether an update assigns y, which makes the method a discretization of the flow.
  bool updates_dual() const;
};

/// add_problem_names() for a method of a flow, and mu_flow. `mu` is the flow's in a method that updates y. In
/// any other it is the problem's, unless the flow has a positive one.
void add_method_names(Scope& scope, const MirrorFlow& flow, bool updates_dual);

/// `parameters` has the user's constants.
std::shared_ptr<const Scheme> formula_scheme(std::shared_ptr<const MirrorFlow> flow,
                                             const SchemeFormulas& formulas, const Scope& parameters);

}  // namespace mirrorflow
