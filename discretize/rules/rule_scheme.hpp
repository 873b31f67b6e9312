#pragma once

#include <mirrorflow/discretize/rules/method_program.hpp>
#include <mirrorflow/discretize/scheme.hpp>

namespace mirrorflow {

/// A rule as a scheme of the flow that it was written for.
class RuleScheme final : public Scheme {
 public:
  explicit RuleScheme(const MethodRule& written);

  void start(double /*t0*/, MethodState& state) const override {
    program_.start(state.tiles[0].rows(), state);
  }
  bool restate(MethodState& state) const override { return program_.restate(state); }
  void advance(SchemeStep& step) const override { program_.advance(step.step, step.state, &step.weights); }
  const Strider* strider() const override { return program_.strider(); }
  Allowance allowance(const SchemeStep& step, TileIn noise) const override;

  const Rule* rule() const override { return &program_.rule(); }
  std::optional<WrittenScheme> written(const std::shared_ptr<const MirrorFlow>& /*flow*/) const override {
    return written_;
  }
  TileIn query(const MethodState& state) const override { return program_.query(state); }
  bool needs_acceleration() const override { return needs_acceleration_; }
  bool follows_flow() const override { return follows_flow_; }
  bool is_proved() const override { return is_proved_; }
  bool fits_ledger() const override { return fits_ledger_; }
  bool moves_dual() const override { return moves_dual_; }
  bool allows_rotation() const override { return allows_rotation_; }

 private:
  WrittenScheme written_;
  MethodProgram program_;
  std::optional<Program> allowance_;  // and whether it is a theorem
  bool needs_acceleration_;
  bool follows_flow_;
  bool is_proved_;
  bool moves_dual_;
  bool fits_ledger_;
  bool allows_rotation_;
};

}  // namespace mirrorflow
