#pragma once

#include <mirrorflow/discretize/observers/claim.hpp>
#include <mirrorflow/discretize/verify/trend.hpp>

namespace mirrorflow {

struct ExactTrend {
  Trend whole;
  Trend noise;               ///< the part that the state's covariance adds
  bool is_complete = false;  ///< it ends because the mean has all but vanished, or overflowed
};

/// The mean of the gap or, without one, of the claim's V, from the equations for the state's mean and
/// covariance. It goes over as many of the windows between `bounds` as a fraction of a second allows. There
/// is none unless the method is affine in its state and in Brownian noise, and the quantity is quadratic.
std::optional<ExactTrend> exact_trend(const Method& method, const LyapunovClaim* claim, const TimeGrid& grid,
                                      const SavePoints& bounds);

}  // namespace mirrorflow
