// A method on other Brownian paths of the same law, whose sampling errors cancel part of its own.
#pragma once

#include <mirrorflow/sde/method.hpp>

#include <memory>

namespace mirrorflow {

/// Driven by -W, which cancels whatever is odd in the noise.
std::shared_ptr<const Method> on_negated_noise(std::shared_ptr<const Method> method);

/// With the increments of each pair of substeps exchanged, which a step twice as long does not notice. The
/// method must use no areas and have no conditions on t, and its level must be 1 or more.
std::shared_ptr<const Method> on_exchanged_noise(std::shared_ptr<const Method> method, bool negated);

}  // namespace mirrorflow
