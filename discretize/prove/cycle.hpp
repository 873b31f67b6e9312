#pragma once

#include <mirrorflow/discretize/prove/iteration.hpp>
#include <mirrorflow/discretize/prove/witness.hpp>

namespace mirrorflow::proof {

inline constexpr Index longest_period = 12;

struct Cycle {
  Witness witness;
  std::vector<Vector> points;
};

/// A function on which a method without constraints, which does not change with k, returns to its state after
/// so many steps. Each point has a neighbourhood with the curvature mu, as wide as can be, so nearby runs
/// follow it.
std::optional<Cycle> find_cycle(const Iteration& method, Index period);

}  // namespace mirrorflow::proof
