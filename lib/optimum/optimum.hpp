#pragma once

#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/geometry.hpp>
#include <mirrorflow/lib/objective.hpp>

namespace mirrorflow {

/// A search's report that it has no answer, with the cause and the remedy.
class NoMinimum : public InputError {
 public:
  using InputError::InputError;
};

/// A minimiser of the objective over the set, to rounding. Of several it takes the one nearest `start` if
/// that is free of the constraints and the variables are of like scale, else the limit of a descent.
/// Throws NoMinimum if the objective has none, or rounding hides it.
Vector find_optimum(const Objective& objective, const Geometry& geometry, const Vector& start,
                    const CurvatureBound& curvature);

/// What a step from x gains if each variable has a length that suits its curvature. Unlike the gradient's
/// norm it does not depend on the variables' units.
double promised_gain(const Objective& objective, const Geometry& geometry, const Vector& x,
                     const Vector& curvatures);

/// Whether the gradient jumps at x between opposite values, as that of abs(x) does at zero.
bool is_lowest_kink(const Objective& objective, const Vector& x);

/// At a kink, a mean of the gradients around x that shows it to be a minimum; nothing if none is found.
/// `start` and `curvature` give the scale.
std::optional<Vector> level_subgradient(const Objective& objective, const Geometry& geometry, const Vector& x,
                                        const Vector& start, double curvature);

}  // namespace mirrorflow
