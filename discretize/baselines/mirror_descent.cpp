// x+ = the mirror image of grad h(x) - step G(x): projected SGD where the mirror map is a projection.
//
// It reports the last iterate. One gradient a step.

#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>

namespace mirrorflow {

namespace {

class MirrorDescent final : public Baseline {
 public:
  MirrorDescent(std::shared_ptr<const MirrorFlow> flow, const Expression& step_size)
      : Baseline(std::move(flow)), step_size_({step_size}) {}

  void start(double /*t0*/, Index width, MethodState& state) const override {
    state.tiles = {start_tile(width), start_tile(width), start_dual_tile(width)};
  }

  void advance(const Step& step, MethodState& state) const override {
    const double length = step_size_({step.time, static_cast<double>(step.number)});
    if (!(length > 0 && length < infinity))
      refuse("smd's step is {} at k = {}; it must be positive and finite", length, step.number);
    Tile& x = state.tiles[0];
    Tile& dual = state.tiles[2];
    x.swap(state.tiles[1]);
    Scratch gradient(x);
    ask(step, state, gradient);
    dual -= length * gradient;
    geometry().to_primal(dual, x);
    geometry().canonical_dual({x, dual}, dual);
  }

 private:
  Program step_size_;
};

}  // namespace

std::shared_ptr<const Method> stochastic_mirror_descent(std::shared_ptr<const MirrorFlow> flow,
                                                        const Expression& step_size) {
  return std::make_shared<MirrorDescent>(std::move(flow), step_size);
}

}  // namespace mirrorflow
