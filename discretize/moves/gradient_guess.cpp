#include <mirrorflow/discretize/moves/gradient_guess.hpp>

namespace mirrorflow {

// The history is grad f at the last query point and, from the second step on, grad f(w) less that.

void start_guessing(MethodState& state) { state.tiles.emplace_back(); }

bool guess_gradient(SchemeStep& step) {
  const Index d = step.flow.dimension();
  const TileIn history = step.state.tiles[scheme_tiles];
  if (history.cols() < 2 * d) return false;
  step.mix_query({step.w, step.y});
  step.gradient = history.columns(0, d) + step.weights.theta * history.columns(d, d);
  step.flow.add_step_noise(step.step, step.x, step.gradient);
  return true;
}

void remember_gradient(SchemeStep& step) {
  const FlowDefinition& definition = step.flow.definition();
  if (definition.noise.batch > 0 || !step.flow.problem().objective().is_dense()) return;
  const Index d = step.flow.dimension();
  Tile& history = step.state.tiles[scheme_tiles];
  Scratch exact(step.x);
  Scratch noise(step.x);
  step.flow.split_gradient(step.step, step.p, step.x, step.gradient, exact, noise);
  if (history.cols() == 0) {
    history = exact;
    return;
  }
  history.conservativeResize(Eigen::NoChange, 2 * d);
  // p = x + theta (w - x), and the next query starts from p; a flow that asks at w starts from the same
  // point.
  const double beyond =
      definition.accelerated && step.weights.theta > 0 ? step.weights.kept / step.weights.theta : 0;
  TileOut last = TileOut(history).columns(0, d);
  TileOut(history).columns(d, d) = beyond * (exact - last);
  last = exact;
}

}  // namespace mirrorflow
