#pragma once

#include <mirrorflow/sde/sde.hpp>

namespace mirrorflow {

/// A step of an equation without noise, and an estimate of its error.
struct TriedStep {
  Vector state;
  Vector error;
};

/// One linearly implicit step of order 4 from x, whose drift is `slope`. It is stable at any length. It takes
/// the Jacobian, seven more drifts and one decomposition.
TriedStep rosenbrock_step(const Sde& sde, double t, double h, const Vector& x, const Vector& slope);

}  // namespace mirrorflow
