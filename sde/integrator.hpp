#pragma once

#include <mirrorflow/sde/method.hpp>

#include <memory>
#include <optional>
#include <typeinfo>

namespace mirrorflow {

/// An integrator's step for one equation, kept as a graph and compiled.
class IntegratorRule {
 public:
  explicit IntegratorRule(Rule rule) : kept(std::move(rule)) {}
  virtual ~IntegratorRule() = default;
  virtual void step(const Step& step, TileOut x, double& drift_calls) const = 0;
  virtual const Strider* strider() const { return nullptr; }

  const Rule kept;
};

/// A one-step rule that knows only an SDE's drift and diffusion.
class Integrator {
 public:
  virtual ~Integrator() = default;

  /// Advances x in place. A lane that cannot be advanced becomes NaN.
  virtual void step(const Sde& sde, const Step& step, TileOut x, IntegratorMemory& memory) const = 0;

  /// The strong order on this kind of noise; 0 if the rule does not accept it.
  virtual double strong_order(NoiseKind noise) const = 0;
  /// Null unless its step is a formula. The SDE must outlive the result.
  virtual std::shared_ptr<const IntegratorRule> rule_for(const Sde& /*sde*/, Index /*components*/) const {
    return nullptr;
  }
  /// False if it singles out coordinates, beyond its rounding or its tolerance.
  virtual bool allows_rotation() const { return true; }
  virtual bool uses_area() const { return false; }
  /// The relative error of an error-controlled solver; 0 for a rule with fixed steps.
  virtual double tolerance() const { return 0; }
  /// The work of a step, over that of Euler-Maruyama.
  virtual double effort(const Sde& /*sde*/) const { return 1; }
  /// See Method::extra_memory().
  virtual double extra_memory(const Sde& /*sde*/) const { return 0; }
};

std::shared_ptr<const Integrator> euler_maruyama();
std::shared_ptr<const Integrator> heun();
std::shared_ptr<const Integrator> milstein();
std::shared_ptr<const Integrator> stochastic_runge_kutta();
std::shared_ptr<const Integrator> implicit_euler(double theta = 1);
std::shared_ptr<const Integrator> tamed_euler();
/// For equations without noise, stiff or not. The tolerance is relative, for each component. A path fails
/// where the solver stalls, or once its counted work passes `most_work`: by default a few seconds' worth, and
/// more for each step of the grid.
std::shared_ptr<const Integrator> error_controlled(double tolerance = 1e-10,
                                                   std::optional<double> most_work = std::nullopt);
/// The rule behind `reference`: that of the highest strong order on this noise.
std::shared_ptr<const Integrator> reference_integrator(NoiseKind noise);

std::vector<std::string> integrator_names();
/// Refuses a rule that does not accept the noise, and names those that do. Null if there is no such name.
std::shared_ptr<const Integrator> integrator_named(const std::string& name, NoiseKind noise);

/// An SDE and an integrator as a method.
class Integration : public Method {
 public:
  Integration(std::shared_ptr<const Sde> sde, std::shared_ptr<const Integrator> integrator);

  const Sde& sde() const override { return *sde_; }
  void start(double t0, Index width, MethodState& state) const override;
  void advance(const Step& step, MethodState& state) const override;
  const Strider* strider() const override {
    // A subclass may have changed the step.
    return rule_ && typeid(*this) == typeid(Integration) ? rule_->strider() : nullptr;
  }
  void observe(double t, const MethodState& state, TileOut quantities) const override {
    sde_->observe(t, state.tiles[0], quantities);
  }
  void write_state(const MethodState& state, TileOut out) const override {
    sde_->write_state(state.tiles[0], out);
  }
  Tile position(const MethodState& state) const override { return sde_->position(state.tiles[0]); }
  bool restate(MethodState& /*state*/) const override { return true; }
  bool allows_rotation() const override { return integrator_->allows_rotation(); }
  bool is_continuous() const override { return true; }
  bool uses_area() const override { return integrator_->uses_area(); }
  double extra_memory() const override { return integrator_->extra_memory(*sde_); }

  const Rule* rule() const override { return rule_ ? &rule_->kept : nullptr; }
  const Integrator* integrator() const override { return integrator_.get(); }

 private:
  std::shared_ptr<const Sde> sde_;
  std::shared_ptr<const Integrator> integrator_;

  std::shared_ptr<const IntegratorRule> rule_;
};

inline bool is_error_controlled(const Method& method) {
  return method.integrator() != nullptr && method.integrator()->tolerance() > 0;
}

inline std::shared_ptr<const Method> integrate(std::shared_ptr<const Sde> sde,
                                               std::shared_ptr<const Integrator> integrator) {
  return std::make_shared<Integration>(std::move(sde), std::move(integrator));
}

}  // namespace mirrorflow
