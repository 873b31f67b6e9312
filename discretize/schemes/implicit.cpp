// x+ = p = mix(w+), solved together with the dual step that gives y+; sigma is taken at x.
//
// Stable, and its one-step inequality holds, at any step size. Strong order 1 against the flow. It costs a
// few gradients a step while M > L, and Newton's method beyond that.

#include <mirrorflow/discretize/method_kind.hpp>
#include <mirrorflow/discretize/moves/gradient_guess.hpp>
#include <mirrorflow/discretize/moves/implicit_solver.hpp>
#include <mirrorflow/lib/error.hpp>

namespace mirrorflow {

namespace {

class Implicit final : public Scheme {
 public:
  void start(double /*t0*/, MethodState& state) const override {
    state.tiles[dual_error_tile].setZero(state.tiles[0].rows(), 1);
    start_guessing(state);
  }

  bool restate(MethodState& /*state*/) const override { return true; }

  void advance(SchemeStep& step) const override {
    solve_implicit_step(step);
    step.mix_point();
  }

  std::optional<WrittenScheme> written(const std::shared_ptr<const MirrorFlow>& flow) const override {
    MethodRule rule(flow, true);
    const Expression w = next_mirror_input(flow->dimension());
    rule.x = rule.mix(w);
    rule.y = rule.dual_step(flow->definition().accelerated ? rule.x : w);
    rule.allow_dual_step(rule.last_noise);
    return rule.written();
  }

  bool uses_only_moves() const override { return true; }

  Allowance allowance(const SchemeStep& step, TileIn noise) const override {
    return dual_step_allowance(step, noise);
  }
  bool allows_rotation() const override { return true; }
  std::shared_ptr<const Scheme> for_flow(const std::shared_ptr<const MirrorFlow>& flow) const override {
    if (!flow->problem().has_smoothness())
      refuse("the implicit solve needs L: {}", flow->problem().why_no_smoothness());
    return nullptr;
  }
  bool is_implicit() const override { return true; }
};

}  // namespace

std::shared_ptr<const Scheme> implicit_scheme() { return std::make_shared<Implicit>(); }

MethodKind implicit_kind() {
  return {.name = "implicit", .family = MethodKind::Family::scheme, .make = [](const MethodInputs& in) {
            return discretize(in.flow, implicit_scheme());
          }};
}

}  // namespace mirrorflow
