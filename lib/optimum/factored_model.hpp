#pragma once

// Quadratic models kept as a square root, since a Hessian squares the condition of the data.

#include <mirrorflow/lib/geometry.hpp>

namespace mirrorflow {

/// |root (z - centre) + residual|^2 / 2, with its centre in the set.
struct FactoredModel {
  Vector centre;
  Matrix root;
  Vector residual;
};

/// Below this share of its length, what the other columns leave of a column may be rounding.
double rank_threshold(Index rows, Index cols);

/// Whether some combination of the columns is more than rounding, yet so small that their products blur it.
bool has_faint_direction(Matrix columns);

/// Whether factored_minimum() knows this set.
bool has_factored_minimum(const Geometry& geometry);

/// Nothing if the search over the faces of the set goes in circles.
std::optional<Vector> factored_minimum(FactoredModel model, const Geometry& geometry);

}  // namespace mirrorflow
