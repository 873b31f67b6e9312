#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>
#include <mirrorflow/lib/formula/oracles.hpp>
#include <mirrorflow/lib/formula/passes/inlining.hpp>
#include <mirrorflow/sde/integrators/explicit_integrator.hpp>
#include <mirrorflow/sde/integrators/inlined_equation.hpp>
#include <mirrorflow/sde/model/compiled_strider.hpp>

#include <atomic>
#include <tuple>

namespace mirrorflow {
namespace {

enum EquationTile : std::uint8_t { equation_state, equation_increments, equation_areas };
enum EquationNumber : std::uint8_t { step_length = 2, step_end, equation_numbers };

std::atomic<std::uint64_t> integrators_made = 0;

class CompiledIntegrator final : public IntegratorRule {
 public:
  /// With an `inlined` rule, it runs that.
  CompiledIntegrator(Rule rule, const std::optional<Rule>& inlined, Index drivers)
      : IntegratorRule(std::move(rule)), drifts_(needed_gradients(kept.nexts())) {
    const Rule run = inlined ? with_definitions(*inlined) : kept;
    program_ = Program(run.variables(), run.nexts());
    strider_ = compiled_strider({.loop = {run, {equation_increments, equation_areas}, drivers},
                                 .gradient_calls = drifts_->value,
                                 .more_numbers = write_step_ends});
  }

  const Strider* strider() const override { return strider_.get(); }

  void step(const Step& step, TileOut x, double& drift_calls) const override {
    std::array<double, equation_numbers> numbers{step.time, static_cast<double>(step.number), step.size(),
                                                 step.end};
    Program::Frame frame(x.rows());
    frame.writing(equation_state, x.data())
        .reading(equation_increments, step.noise.values.data())
        .reading(equation_areas, step.noise.area.data());
    program_.update(numbers, frame);
    drift_calls += drifts_->value;
  }

 private:
  Program program_;
  Expression drifts_;
  std::shared_ptr<const Strider> strider_;
};

Rule rule_of(const ExplicitIntegrator& integrator, const Sde& sde, Index components) {
  const Equation equation(sde, components);
  return {equation_numbers,
          {{"x", equation.x, constant_vector(sde.initial_state()), integrator.next(equation)}}};
}

}  // namespace

Equation::Equation(const Sde& sde, Index components)
    : noise(sde.noise().drivers == 0 ? NoiseKind::none : sde.noise().kind),
      t(time_input()),
      h(Expression::input({Variable::uniform, step_length})),
      t_next(Expression::input({Variable::uniform, step_end})),
      x(Expression::input({equation_state, 0}, components)),
      dw(noise == NoiseKind::none ? 0 : Expression::input({equation_increments, 0}, sde.noise().drivers)),
      area(noise == NoiseKind::none ? 0 : Expression::input({equation_areas, 0}, sde.noise().drivers)) {
  using In = std::span<const TileIn>;
  const auto make = [components](Oracle oracle, const char* name, std::function<void(In, TileOut)> evaluate) {
    return std::make_shared<TileFunction>(TileFunction{
        .name = name, .components = components, .evaluate = std::move(evaluate), .oracle = oracle});
  };
  drift_ = make(Oracle::drift, "drift", [&sde](In in, TileOut out) { sde.drift(in[0](0), in[1], out); });
  diffusion_ = make(Oracle::diffusion, "diffusion",
                    [&sde](In in, TileOut out) { sde.diffuse(in[0](0), in[1], {in[2](0), in[3]}, out); });
  diffusion_slope_ = make(Oracle::diffusion_slope, "the slope of the diffusion", [&sde](In in, TileOut out) {
    sde.diffusion_slope(in[0](0), in[1], in[4], {in[2](0), in[3]}, out);
  });
  ito_correction_ = make(Oracle::ito_correction, "Itô's correction",
                         [&sde](In in, TileOut out) { sde.ito_correction(in[0](0), in[1], out); });
}

Expression Equation::drift(const Expression& time, const Expression& at) const {
  return Expression::call(drift_, {time, at});
}

Expression Equation::diffuse(const Expression& time, const Expression& at, const Expression& weights) const {
  if (noise == NoiseKind::none) return 0;
  return Expression::call(diffusion_, {time, at, h, weights.spread_to(dw->components)});
}

Expression Equation::diffusion_slope(const Expression& direction) const {
  return noise <= NoiseKind::additive ? 0 : Expression::call(diffusion_slope_, {t, x, h, dw, direction});
}

Expression Equation::ito_correction() const {
  return noise <= NoiseKind::additive ? 0 : Expression::call(ito_correction_, {t, x});
}

ExplicitIntegrator::ExplicitIntegrator() : identity_(++integrators_made) {}

std::shared_ptr<const IntegratorRule> ExplicitIntegrator::rule_for(const Sde& sde, Index components) const {
  const Rule rule = rule_of(*this, sde, components);
  const SdeFormulas* formulas = sde.as_formulas();
  const auto inlined =
      formulas != nullptr ? with_equation_inlined(rule, *formulas, sde.noise().kind) : std::nullopt;
  return std::make_shared<CompiledIntegrator>(rule, inlined, sde.noise().drivers);
}

void ExplicitIntegrator::step(const Sde& sde, const Step& step, TileOut x, IntegratorMemory& memory) const {
  // The compiled rule knows the SDE only by its address and its shape.
  using Key = std::tuple<std::uint64_t, const Sde*, Index, NoiseKind, Index>;
  thread_local std::pair<Key, std::shared_ptr<const IntegratorRule>> last;
  if (const Key key{identity_, &sde, x.cols(), sde.noise().kind, sde.noise().drivers}; key != last.first)
    last = {key, std::make_shared<CompiledIntegrator>(rule_of(*this, sde, x.cols()), std::nullopt, 0)};
  // A copy, since the SDE may itself take steps of another.
  std::shared_ptr(last.second)->step(step, x, memory.drift_calls);
}

}  // namespace mirrorflow
