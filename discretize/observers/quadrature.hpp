#pragma once

#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {

/// Advances `method` by one step and gives, in `integral`, the integral over it of rates(t, out) at the
/// current state. `last` holds the rates at the start, and is left with those at the end. The rule is the
/// trapezoid, or Simpson's for an error-controlled solver, whose states are accurate enough to deserve it.
template <class Rates>
void advance_with_integral(const Integration& method, const Step& step, MethodState& state, Rates rates,
                           TileOut last, TileOut integral) {
  const double h = step.size();
  if (method.integrator().tolerance() == 0) {
    integral = (h / 2) * last;
    method.Integration::advance(step, state);
    rates(step.end, last);
    integral += (h / 2) * last;
    return;
  }
  const double middle = step.time + h / 2;
  integral = (h / 6) * last;
  method.Integration::advance({step.time, middle, step.number, {h / 2, step.noise.values}}, state);
  rates(middle, last);
  integral += (2 * h / 3) * last;
  method.Integration::advance({middle, step.end, step.number, {h / 2, step.noise.values}}, state);
  rates(step.end, last);
  integral += (h / 6) * last;
}

}  // namespace mirrorflow
