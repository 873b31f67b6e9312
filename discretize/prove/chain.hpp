#pragma once

#include <mirrorflow/discretize/prove/features.hpp>
#include <mirrorflow/discretize/prove/iteration.hpp>

namespace mirrorflow::proof {

/// Potentials V_0 .. V_N with E V_(k+1) <= V_k + e_k, of which the first is a multiple of the squared
/// distance and the last bounds the measure, for the least bound (Taylor and Bach 2019). Each is a multiple
/// of the gap plus a quadratic form in the states and the gradient at x. The work grows like N.
std::optional<FoundEnergy> find_chain(const Iteration& method, const Oracles& oracles,
                                      const Expression& measure, Index steps);

}  // namespace mirrorflow::proof
