// Ghadimi and Lan's AC-SA (2012). With alpha = 2/(k + 1), c = 4 gamma/(k (k + 1)) and hold = (1 - alpha) mu +
// c:
//
// p  = ((1 - alpha)(mu + c) u + alpha hold x) / (c + (1 - alpha^2) mu)
// x+ = the mirror image of (alpha mu grad h(p) + hold grad h(x) - alpha G(p)) / (mu + c)
// u+ = alpha x+ + (1 - alpha) u
//
// It reports u. One gradient a step.

#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/lib/error.hpp>

namespace mirrorflow {

namespace {

class AcSa final : public Baseline {
 public:
  AcSa(std::shared_ptr<const MirrorFlow> flow, double gamma) : Baseline(std::move(flow)), gamma_(gamma) {}

  void start(double /*t0*/, Index width, MethodState& state) const override {
    state.tiles = {start_tile(width), start_tile(width), start_tile(width), start_dual_tile(width)};
  }

  void advance(const Step& step, MethodState& state) const override {
    Tile& u = state.tiles[0];
    Tile& p = state.tiles[1];
    Tile& x = state.tiles[2];
    Tile& dual = state.tiles[3];
    const auto k = static_cast<double>(step.number);
    const double alpha = 2 / (k + 1);
    const double c = 4 * gamma_ / (k * (k + 1));
    const double hold = (1 - alpha) * mu() + c;
    p = u + (alpha * hold / (c + (1 - alpha * alpha) * mu())) * (x - u);
    Scratch work(x);
    ask(step, state, work);
    dual = (hold / (mu() + c)) * dual - (alpha / (mu() + c)) * work;
    if (mu() > 0) {
      geometry().to_dual(p, work);
      dual += (alpha * mu() / (mu() + c)) * work;
    }
    geometry().to_primal(dual, x);
    geometry().canonical_dual({x, dual}, dual);
    u += alpha * (x - u);
  }

 private:
  double gamma_;
};

}  // namespace

std::shared_ptr<const Method> ac_sa(std::shared_ptr<const MirrorFlow> flow, double gamma) {
  if (!(gamma > 0)) refuse("gamma is {}; it must be positive", gamma);
  return std::make_shared<AcSa>(std::move(flow), gamma);
}

}  // namespace mirrorflow
