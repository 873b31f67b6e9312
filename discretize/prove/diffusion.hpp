#pragma once

#include <mirrorflow/discretize/prove/dynamics.hpp>
#include <mirrorflow/sde/sde.hpp>

namespace mirrorflow::proof {

/// A flow, or an [sde] over a problem. `examined` are the times at which it will be read.
std::shared_ptr<const Dynamics> diffusion_of(std::shared_ptr<const Sde> sde, const FunctionClass& functions,
                                             const NoiseClass& noise, const TimeGrid& grid,
                                             const std::vector<double>& examined);

}  // namespace mirrorflow::proof
