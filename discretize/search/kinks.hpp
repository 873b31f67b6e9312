// Where noise crosses a convex kink of V, the mean of V gains a local time that LV does not show, and that no
// rate or offset can cover.
#pragma once

#include <mirrorflow/discretize/search/scene.hpp>

namespace mirrorflow {

/// A state of the domain on such a kink of an SDE's energy, in one lane.
std::optional<Situation> convex_kink(const Subject& subject, const Chart& chart);

/// Whether the first lane's state is on one.
bool is_on_convex_kink(const Subject& subject, const Situation& situation);

}  // namespace mirrorflow
