#include <mirrorflow/discretize/baseline.hpp>

#include <algorithm>

namespace mirrorflow {

Outputs Baseline::outputs() const {
  Outputs names{.state = numbered("x", flow_->dimension()), .quantities = {"objective", "gap"}, .vital = 2};
  std::ranges::move(numbered("p", flow_->dimension()), std::back_inserter(names.state));
  return names;
}

void Baseline::observe(double /*t*/, const MethodState& state, TileOut quantities) const {
  flow_->observe_point(state.tiles[0], quantities);
}

void Baseline::write_state(const MethodState& state, TileOut out) const {
  const Index d = flow_->dimension();
  for (Index k = 0; k < 2; ++k) flow_->problem().to_user_basis(state.tiles[k], out.columns(k * d, d));
}

void Baseline::ask(const Step& step, MethodState& state, TileOut gradient) const {
  flow_->noisy_gradient(step, state.tiles[1], state.tiles[1], gradient);
  ++state.gradient_calls;
}

}  // namespace mirrorflow
