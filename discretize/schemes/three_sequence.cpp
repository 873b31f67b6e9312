// p = mix(w), y+ is the dual step with G(p), and x+ is the mirror image of grad h(p) - G(p)/M. The talk's
// ASMD3.
//
// Needs an accelerated flow and M > L. Strong order 1 against the flow; one gradient and two mirror maps a
// step. Its one-step inequality is a theorem only for the derived M, and where the mirror map is a
// projection.

#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>

namespace mirrorflow {

namespace {

class ThreeSequence final : public Scheme {
 public:
  explicit ThreeSequence(const std::optional<Expression>& inverse_step) {
    if (inverse_step) own_inverse_step_ = Program({*inverse_step});
  }

  void advance(SchemeStep& step) const override {
    step.ask_at_mix();
    step.dual_step();
    step.descend_from_query(1 / inverse_step(step));
  }

  bool uses_only_moves() const override { return true; }

  Allowance allowance(const SchemeStep& step, TileIn noise) const override {
    Allowance result = accelerated_allowance(step, noise);
    result.is_theorem = result.is_theorem && !own_inverse_step_ && step.flow.geometry().is_projection();
    return result;
  }

  bool needs_acceleration() const override { return true; }
  bool needs_query_dual() const override { return true; }
  bool follows_flow() const override { return !own_inverse_step_; }

 private:
  double inverse_step(const SchemeStep& step) const {
    if (!own_inverse_step_) return step.weights.inverse_step();
    const double value = (*own_inverse_step_)({step.step.time, static_cast<double>(step.step.number)});
    if (!(value > 0))
      refuse("three-sequence's M is {} at step {}; it must be positive", value, step.step.number);
    return value;
  }

  std::optional<Program> own_inverse_step_;
};

}  // namespace

std::shared_ptr<const Scheme> three_sequence_scheme(const std::optional<Expression>& inverse_step) {
  return std::make_shared<ThreeSequence>(inverse_step);
}

}  // namespace mirrorflow
