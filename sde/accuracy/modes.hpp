#pragma once

// What the drift's Jacobian at one state says of a step.

#include <mirrorflow/sde/sde.hpp>

namespace mirrorflow {

Matrix drift_jacobian(const Sde& sde, double t, const Vector& x);

/// The largest size of an eigenvalue, to a few percent.
double spectral_radius(Matrix matrix);

/// Whether an implicit Euler step of length h damps a mode that in truth grows or goes on turning. Shorter
/// steps then damp it as well, so comparing them shows nothing.
bool implicit_step_hides_a_mode(const Matrix& jacobian, double h);

}  // namespace mirrorflow
