#pragma once

#include <mirrorflow/lib/formula/expression.hpp>
#include <mirrorflow/sde/method.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>

namespace mirrorflow {

/// A known algorithm that runs on a flow's problem and noise without being derived from the flow.
/// It has a gap and no energy. Its first tile is the point that it reports, and its second the last query
/// point.
class Baseline : public Method {
 public:
  explicit Baseline(std::shared_ptr<const MirrorFlow> flow) : flow_(std::move(flow)) {}

  const Sde& sde() const override { return *flow_; }
  bool follows_sde() const override { return false; }
  Outputs outputs() const override;
  void observe(double t, const MethodState& state, TileOut quantities) const override;
  void write_state(const MethodState& state, TileOut out) const override;
  Tile position(const MethodState& state) const override { return state.tiles[0]; }

 protected:
  const MirrorFlow& flow() const { return *flow_; }
  const Geometry& geometry() const { return flow_->geometry(); }
  double mu() const { return flow_->definition().mu; }
  Tile start_tile(Index width) const { return repeated(flow_->problem().start(), width); }
  Tile start_dual_tile(Index width) const {
    return repeated(geometry().dual_of(flow_->problem().start()), width);
  }
  /// G at the second tile.
  void ask(const Step& step, MethodState& state, TileOut gradient) const;

 private:
  std::shared_ptr<const MirrorFlow> flow_;
};

/// `step_size` is a formula in t and k.
std::shared_ptr<const Method> stochastic_mirror_descent(std::shared_ptr<const MirrorFlow> flow,
                                                        const Expression& step_size);
std::shared_ptr<const Method> ac_sa(std::shared_ptr<const MirrorFlow> flow, double gamma);
/// `growth` is SAGE's b, which has no part where mu > 0.
std::shared_ptr<const Method> sage(std::shared_ptr<const MirrorFlow> flow, double smoothness, double growth);

}  // namespace mirrorflow
