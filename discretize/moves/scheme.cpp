#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/lib/error.hpp>

namespace mirrorflow {

Allowance dual_step_allowance(const SchemeStep& step, TileIn vector) {
  return {step.flow.geometry().dual_norm_squared(vector) / (2 * step.weights.inverse_step())};
}

Allowance accelerated_allowance(const SchemeStep& step, TileIn noise) {
  const double margin = step.weights.inverse_step() - step.flow.problem().smoothness();
  if (!(margin > 0)) return {Lanes::Zero(noise.rows()), false};
  return {step.flow.geometry().dual_norm_squared(noise) / (2 * margin)};
}

Discretization::Discretization(std::shared_ptr<const MirrorFlow> flow, std::shared_ptr<const Scheme> scheme)
    : flow_(std::move(flow)), scheme_(std::move(scheme)) {
  if (auto derived = scheme_->for_flow(flow_)) scheme_ = std::move(derived);
  if (scheme_->needs_acceleration() && !flow_->definition().accelerated) {
    refuse("this scheme exists only for accelerated flows; use implicit or hybrid");
  }
}

void Discretization::start(double t0, Index width, MethodState& state) const {
  const Geometry& geometry = flow_->geometry();
  const Tile point = repeated(flow_->problem().start(), width);
  const Tile dual = repeated(geometry.dual_of(flow_->problem().start()), width);
  const bool needs_dual =
      !geometry.is_projection() && (flow_->definition().mu > 0 || scheme_->needs_query_dual());
  state.tiles.assign(scheme_tiles, Tile(width, 0));
  state.tiles[point_and_dual_tile] = repeated(flow_->initial_state(), width);
  for (const SchemeTile tile : {query_tile, mirror_tile, gradient_tile}) state.tiles[tile] = point;
  if (needs_dual) state.tiles[query_dual_tile] = dual;
  if (needs_dual && geometry.keeps_duals()) state.tiles[point_dual_tile] = dual;
  scheme_->start(t0, state);
}

bool Discretization::restate(MethodState& state) const {
  if (rule() == nullptr) {
    const Index d = flow_->dimension();
    const TileIn x = TileIn(state.tiles[point_and_dual_tile]).columns(0, d);
    state.tiles[query_tile] = x;
    flow_->geometry().to_primal(TileIn(state.tiles[point_and_dual_tile]).columns(d, d),
                                state.tiles[mirror_tile]);
    for (const SchemeTile tile : {query_dual_tile, point_dual_tile}) {
      if (state.tiles[tile].size() > 0) flow_->geometry().to_dual(x, state.tiles[tile]);
    }
  }
  return scheme_->restate(state);
}

void Discretization::advance(const Step& step, MethodState& state) const {
  SchemeStep(*flow_, *scheme_, step, state).take();
}

Outputs Discretization::outputs() const {
  Outputs names = flow_->outputs();
  if (!scheme_->moves_dual()) names.quantities = flow_->point_outputs().quantities;
  return names;
}

void Discretization::observe(double t, const MethodState& state, TileOut quantities) const {
  if (scheme_->moves_dual()) return flow_->observe(t, state.tiles[0], quantities);
  flow_->observe_point(TileIn(state.tiles[0]).columns(0, flow_->dimension()), quantities);
}

void Discretization::write_state(const MethodState& state, TileOut out) const {
  flow_->write_state(state.tiles[0], out);
  flow_->problem().to_user_basis(scheme_->query(state),
                                 out.columns(2 * flow_->dimension(), flow_->dimension()));
}

const Scheme* scheme_of(const Method& method) {
  const auto* discretization = dynamic_cast<const Discretization*>(&method.unwatched());
  return discretization == nullptr ? nullptr : &discretization->scheme();
}

}  // namespace mirrorflow
