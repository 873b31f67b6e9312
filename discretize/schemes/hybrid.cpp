// x+ = p = mix(w), and y+ is the dual step with G(p). The talk's ASMD; lazy mirror descent if the flow asks
// at w.
//
// Strong order 1 against the flow; one gradient a step. Its allowance has the whole gradient where the others
// have only the noise, which is why its rate is not optimal.

#include <mirrorflow/discretize/scheme.hpp>

namespace mirrorflow {

namespace {

class Hybrid final : public Scheme {
 public:
  void advance(SchemeStep& step) const override {
    step.mix_point_and_ask();
    step.dual_step();
  }

  bool uses_only_moves() const override { return true; }

  Allowance allowance(const SchemeStep& step, TileIn /*noise*/) const override {
    return dual_step_allowance(step, step.gradient);
  }
};

}  // namespace

std::shared_ptr<const Scheme> hybrid_scheme() { return std::make_shared<Hybrid>(); }

}  // namespace mirrorflow
