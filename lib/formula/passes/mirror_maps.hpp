// A rule says mirror(y) and dual(x), as its mathematics does. This pass makes them quick and exact.
#pragma once

#include <mirrorflow/lib/formula/oracles.hpp>
#include <mirrorflow/lib/formula/rule.hpp>

namespace mirrorflow {

/// The same rule, where
/// - the mirror image of a state is computed once, and carried to the next step;
/// - dual(mirror(v)) is v, less what the mirror map discards;
/// - a point that can underflow, as on the simplex, has its dual carried along for the entries that have;
/// - mirror(dual(p) - c g) takes the geometry's short cut.
///
/// What is carried goes into new states in `tile`, unless the rule has a state that is such an image.
Rule with_careful_mirror_maps(Rule rule, const Oracles& oracles, int tile);

}  // namespace mirrorflow
