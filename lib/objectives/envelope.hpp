#pragma once

#include <mirrorflow/lib/objective.hpp>

namespace mirrorflow {

/// mu |x|^2 / 2, plus the largest of some affine pieces with its kinks smoothed to the curvature L - mu:
///
///     the maximum over weights a >= 0 with sum 1 of  a (offsets + slopes x) - |slopes' a|^2 / (2 (L - mu))
///
/// It is L-smooth and mu-strongly convex whatever the pieces are, and any finite set of values and gradients
/// of such a function is that of an envelope.
struct Envelope {
  Matrix slopes;  ///< a row for each piece
  Vector offsets;
  double smoothness = 1;
  double convexity = 0;  ///< below the smoothness
};

std::shared_ptr<const Objective> envelope(const Envelope& pieces);

}  // namespace mirrorflow
