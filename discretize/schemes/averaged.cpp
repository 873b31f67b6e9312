// p = mix(w), y+ is the dual step with G(p), and x+ = mix(w+).
//
// Needs an accelerated flow and M > L. Strong order 1 against the flow; one gradient a step. It has the rate
// of three-sequence, and its one-step inequality holds on every geometry.

#include <mirrorflow/discretize/scheme.hpp>

namespace mirrorflow {

namespace {

class Averaged final : public Scheme {
 public:
  void advance(SchemeStep& step) const override {
    step.ask_at_mix();
    step.dual_step();
    step.mix_point();
  }

  bool uses_only_moves() const override { return true; }

  Allowance allowance(const SchemeStep& step, TileIn noise) const override {
    return accelerated_allowance(step, noise);
  }
  bool needs_acceleration() const override { return true; }
};

}  // namespace

std::shared_ptr<const Scheme> averaged_scheme() { return std::make_shared<Averaged>(); }

}  // namespace mirrorflow
