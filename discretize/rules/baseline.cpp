#include <mirrorflow/discretize/baseline.hpp>

namespace mirrorflow {

Outputs Baseline::outputs() const {
  Outputs names = flow_->point_outputs();
  std::ranges::move(numbered("p", flow_->dimension()), std::back_inserter(names.state));
  return names;
}

void Baseline::observe(double /*t*/, const MethodState& state, TileOut quantities) const {
  flow_->observe_point(state.tiles[point_and_dual_tile], quantities);
}

void Baseline::write_state(const MethodState& state, TileOut out) const {
  const Index d = flow_->dimension();
  flow_->problem().to_user_basis(state.tiles[point_and_dual_tile], out.columns(0, d));
  flow_->problem().to_user_basis(program_.query(state), out.columns(d, d));
}

std::shared_ptr<const Method> baseline(std::shared_ptr<const MirrorFlow> flow,
                                       const std::function<void(MethodRule&)>& write) {
  MethodRule rule(std::move(flow), false);
  write(rule);
  return std::make_shared<Baseline>(rule);
}

}  // namespace mirrorflow
