#pragma once

#include <mirrorflow/sde/mirror_flow.hpp>
#include <mirrorflow/sde/time_grid.hpp>

namespace mirrorflow {

/// The exact mean gap at each saved time, from the moment equations, if the flow is linear: a quadratic
/// without constraints, and a constant sigma. Nothing otherwise, or if solving them would take more than a
/// few seconds.
std::optional<Vector> exact_mean_gap(const MirrorFlow& flow, double t0, const SavePoints& saves);

}  // namespace mirrorflow
