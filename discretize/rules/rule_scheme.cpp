#include <mirrorflow/discretize/rules/rule_scheme.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>
#include <mirrorflow/lib/formula/passes/rotation.hpp>

namespace mirrorflow {
namespace {

/// It has no step until it is given a flow.
class DerivedScheme final : public Scheme {
 public:
  explicit DerivedScheme(std::function<void(MethodRule&)> write) : write_(std::move(write)) {}

  std::shared_ptr<const Scheme> for_flow(const std::shared_ptr<const MirrorFlow>& flow) const override {
    MethodRule rule(flow, true);
    write_(rule);
    return std::make_shared<RuleScheme>(rule);
  }

  void advance(SchemeStep& /*step*/) const override {
    refuse(
        "a scheme that is a rule runs only through discretize(); in a scheme of your own, use the moves of "
        "SchemeStep");
  }

 private:
  std::function<void(MethodRule&)> write_;
};

}  // namespace

RuleScheme::RuleScheme(const MethodRule& written)
    : written_(written.written()),
      program_(written),
      needs_acceleration_(written.needs_acceleration),
      follows_flow_(written.follows_flow),
      is_proved_(written.is_proved),
      moves_dual_(written.y != program_.rule().states[1].variable),
      fits_ledger_(moves_dual_ && written.gradient_calls().size() == 1),
      allows_rotation_(rule_commutes_with_rotation(program_.rule()) &&
                       commutes_with_rotation(written.allowance.value_or(0))) {
  if (!written.allowance) return;
  if (!fits_ledger_)
    refuse(
        "allowance: the ledger needs a method that updates y and calls G at one point; for any other, give "
        "an energy");
  const Expression& x = program_.rule().states[0].variable;
  const Expression w = written.mirror(program_.rule().states[1].variable);
  Rewriter stored([&](const Expression& part, const std::vector<Expression>& inner) {
    if (part == w) return Expression::input({mirror_tile, 0}, w->components);
    return part == written.last_query && program_.query_is_point() ? x : rebuilt(part, inner);
  });
  allowance_ = Program({stored(*written.allowance), written.is_theorem});
}

Allowance RuleScheme::allowance(const SchemeStep& step, TileIn noise) const {
  if (!allowance_) return {};
  Program::Frame frame(noise.rows());
  for (int tile = 0; tile < scheme_tiles; ++tile) frame.reading(tile, step.state.tiles[tile].data());
  std::ranges::copy(step_numbers(step), step.state.numbers.begin());
  Scratch found(noise.rows(), 2);
  allowance_->run(step.state.numbers, frame.reading(noise_input, noise.data()), found);
  return {found.col(0), found(0, 1) != 0};
}

std::shared_ptr<const Scheme> derived_scheme(std::function<void(MethodRule&)> write) {
  return std::make_shared<DerivedScheme>(std::move(write));
}

}  // namespace mirrorflow
