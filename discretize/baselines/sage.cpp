// Hu, Kwok and Pan's SAGE (2009):
//
// p  = (1 - alpha) u + alpha z
// u+ = the projection of p - G(p)/Lambda
// z+ = z - (Lambda (p - u+) + mu (z - p)) / (Lambda alpha + mu)
//
// If mu = 0, alpha = 2/(k + 1) and Lambda = b k^1.5 + L. Otherwise Lambda = L + mu/lambda, where lambda is
// the product of the 1 - alpha since the second step, and alpha^2 = (1 - alpha) lambda. It reports u. One
// gradient a step.

#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/lib/error.hpp>

#include <cmath>

namespace mirrorflow {

namespace {

class Sage final : public Baseline {
 public:
  Sage(std::shared_ptr<const MirrorFlow> flow, double smoothness, double growth)
      : Baseline(std::move(flow)), smoothness_(smoothness), growth_(growth) {}

  void start(double /*t0*/, Index width, MethodState& state) const override {
    state.tiles.assign(3, start_tile(width));
    state.numbers = {1};
  }

  void advance(const Step& step, MethodState& state) const override {
    Tile& u = state.tiles[0];
    Tile& p = state.tiles[1];
    Tile& z = state.tiles[2];
    const auto k = static_cast<double>(step.number);
    double alpha = 2 / (k + 1);
    double stiffness = smoothness_ + growth_ * k * std::sqrt(k);
    if (mu() > 0) {
      double& lambda = state.numbers[0];
      stiffness = smoothness_ + mu() / lambda;
      if (step.number > 1) {
        alpha = std::sqrt(lambda + lambda * lambda / 4) - lambda / 2;
        lambda *= 1 - alpha;
      }
    }
    p = u + alpha * (z - u);
    Scratch work(u);
    ask(step, state, work);
    work = p - (1 / stiffness) * work;
    geometry().to_primal(work, u);
    z -= (1 / (stiffness * alpha + mu())) * (stiffness * (p - u) + mu() * (z - p));
  }

 private:
  double smoothness_;
  double growth_;
};

}  // namespace

std::shared_ptr<const Method> sage(std::shared_ptr<const MirrorFlow> flow, double smoothness, double growth) {
  if (!flow->geometry().is_projection())
    refuse("sage is a Euclidean method and does not exist on the {}; use ac-sa or smd",
           flow->geometry().name());
  if (!(smoothness > 0 && growth >= 0))
    refuse("sage needs L > 0 and b >= 0, not {} and {}", smoothness, growth);
  return std::make_shared<Sage>(std::move(flow), smoothness, growth);
}

}  // namespace mirrorflow
