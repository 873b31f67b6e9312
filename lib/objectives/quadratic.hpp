#pragma once

#include <mirrorflow/lib/objective.hpp>

namespace mirrorflow {

/// quadratic() for a Q that is symmetric and finite by construction.
std::shared_ptr<const Objective> unchecked_quadratic(Matrix q, Vector b, double constant);

}  // namespace mirrorflow
