#pragma once

#include <mirrorflow/sde/sde.hpp>

namespace mirrorflow {

/// For each component, the sign of its start if the equation cannot change that at any of these times: 1, -1,
/// or 0 if it stays at zero. NaN if it can.
Vector held_signs(const Sde& sde, const std::vector<double>& times);

}  // namespace mirrorflow
