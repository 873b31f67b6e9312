#pragma once

#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {

/// What an integrator's rule may read of one step of an SDE. The whole state is one vector.
class Equation {
 public:
  /// The SDE must outlive the formulas.
  Equation(const Sde& sde, Index components);

  const NoiseKind noise;
  const Expression t;
  const Expression h;
  const Expression t_next;
  const Expression x;
  const Expression dw;
  const Expression area;  ///< see Increment

  Expression drift(const Expression& time, const Expression& at) const;
  /// The diffusion times `weights`, which has an entry for each driver or is a scalar.
  Expression diffuse(const Expression& time, const Expression& at, const Expression& weights) const;
  Expression diffusion_slope(const Expression& direction) const;
  Expression ito_correction() const;

 private:
  using Function = std::shared_ptr<const TileFunction>;

  Function drift_;
  Function diffusion_;
  Function diffusion_slope_;
  Function ito_correction_;
};

/// An integrator whose step is a formula.
class ExplicitIntegrator : public Integrator {
 public:
  ExplicitIntegrator();

  /// The state after the step.
  virtual Expression next(const Equation& step) const = 0;

  std::shared_ptr<const IntegratorRule> rule_for(const Sde& sde, Index components) const final;
  void step(const Sde& sde, const Step& step, TileOut x, IntegratorMemory& memory) const final;

 private:
  std::uint64_t identity_;  // never used again
};

}  // namespace mirrorflow
