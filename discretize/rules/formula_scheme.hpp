#pragma once

#include <mirrorflow/discretize/rules/rule_scheme.hpp>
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

class FormulaScheme final : public RuleScheme {
 public:
  explicit FormulaScheme(const MethodRule& written) : RuleScheme(written) {
    for (const Block& block : rule()->layout()) {
      if (block.variable->variable.tile == own_tile) own_states_.emplace_back(block.name, block.variable);
    }
  }
  const std::vector<std::pair<std::string, Expression>>& own_states() const { return own_states_; }

 private:
  std::vector<std::pair<std::string, Expression>> own_states_;
};

/// `parameters` has the user's constants.
std::shared_ptr<const Scheme> formula_scheme(std::shared_ptr<const MirrorFlow> flow,
                                             const SchemeFormulas& formulas, const Scope& parameters);

}  // namespace mirrorflow
