#pragma once

#include <mirrorflow/discretize/rules/method_program.hpp>
#include <mirrorflow/lib/formula/passes/rotation.hpp>

namespace mirrorflow {

/// A known algorithm that runs on a flow's problem and noise without being derived from the flow. It has a
/// gap and no energy.
class Baseline final : public Method {
 public:
  explicit Baseline(const MethodRule& written) : flow_(written.shared_flow()), program_(written) {}

  const Sde& sde() const override { return *flow_; }
  bool follows_sde() const override { return false; }
  Outputs outputs() const override;
  StateLayout layout() const override { return program_.rule().layout(); }
  bool allows_rotation() const override { return rule_commutes_with_rotation(program_.rule()); }
  const Rule* rule() const override { return &program_.rule(); }

  void start(double /*t0*/, Index width, MethodState& state) const override { program_.start(width, state); }
  bool restate(MethodState& state) const override { return program_.restate(state); }
  void advance(const Step& step, MethodState& state) const override { program_.advance(step, state); }
  const Strider* strider() const override { return program_.strider(); }
  void observe(double t, const MethodState& state, TileOut quantities) const override;
  void write_state(const MethodState& state, TileOut out) const override;
  Tile position(const MethodState& state) const override { return state.tiles[point_and_dual_tile]; }

 private:
  std::shared_ptr<const MirrorFlow> flow_;
  MethodProgram program_;
};

/// The baseline whose step `write` gives.
std::shared_ptr<const Method> baseline(std::shared_ptr<const MirrorFlow> flow,
                                       const std::function<void(MethodRule&)>& write);

/// `step_size` is a formula in t and k.
std::shared_ptr<const Method> stochastic_mirror_descent(std::shared_ptr<const MirrorFlow> flow,
                                                        const Expression& step_size);
std::shared_ptr<const Method> ac_sa(std::shared_ptr<const MirrorFlow> flow, double gamma);
/// `growth` is SAGE's b, which has no part where mu > 0.
std::shared_ptr<const Method> sage(std::shared_ptr<const MirrorFlow> flow, double smoothness, double growth);

}  // namespace mirrorflow
