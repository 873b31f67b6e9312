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

class FormulaScheme final : public Scheme {
 public:
  /// `parameters` has the user's constants.
  FormulaScheme(std::shared_ptr<const MirrorFlow> flow, const SchemeFormulas& formulas,
                const Scope& parameters);

  void start(double t0, MethodState& state) const override;
  void advance(SchemeStep& step) const override;
  Allowance allowance(const SchemeStep& step, TileIn noise) const override;
  bool fits_ledger() const override { return moves_dual_ && queries_ == 1; }
  bool moves_dual() const override { return moves_dual_; }

  /// Whether it may run on a rotated problem.
  bool allows_rotation() const { return allows_rotation_; }
  /// Its own states by name, as input tile 1. That is tile number scheme_tiles of its MethodState.
  const std::vector<std::pair<std::string, Expression>>& own_states() const { return own_states_; }

 private:
  Scope step_scope(Scope scope) const;
  void compile_updates(const std::vector<std::string>& updates, Scope scope);
  void compile_allowance(const std::string& text, Scope scope);
  Expression checked(const Expression& formula);

  std::shared_ptr<const MirrorFlow> flow_;
  std::vector<std::pair<std::string, Expression>> own_states_;
  std::vector<Expression> starts_;
  Program update_;
  std::optional<Program> allowance_;
  int queries_ = 0;
  Index own_columns_ = 0;
  Expression gradients_;  // that a path needs in a step
  bool moves_dual_ = false;
  bool point_is_query_ = false;
  bool allows_rotation_ = true;
};

}  // namespace mirrorflow
