#pragma once

#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/sde/sde.hpp>

namespace mirrorflow {

/// Values of one step's noise, with weights that add up to 1. The weighted sum of any function of the noise
/// is an unbiased estimate of its mean.
struct NoiseRule {
  Matrix draws;  ///< a column for each value
  Vector weights;
};

/// For Brownian increments, random spherical-radial rules (Genz and Monahan), which are exact for cubics if
/// they can afford a pair of values for each driver. For a mini-batch, a Latin hypercube over the rows, which
/// is exact for a batch of 1 if it can afford a value for each row. `most_values` is a rough limit, and
/// `stream` has one lane.
NoiseRule draw_noise_rule(const Sde& sde, double step_size, Index most_values, RandomStreams& stream);

}  // namespace mirrorflow
