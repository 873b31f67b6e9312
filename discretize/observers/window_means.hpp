#pragma once

#include <mirrorflow/discretize/observers/claim.hpp>
#include <mirrorflow/sde/time_grid.hpp>

namespace mirrorflow {

/// The hidden quantity that has each path's average of `quantity` since the last bound.
inline std::string window_mean_of(const std::string& quantity) { return "_mean_" + quantity; }

/// Averages some quantities over the windows between `bounds`, so that no cycle passes for a trend. One that
/// the method does not measure itself is the claim's V. Of the first it also gives `_square` and `_log`; over
/// a solved problem it adds `_length`, `_gap_error` and `_squared_distance`. The method and the claim must
/// outlive it.
std::shared_ptr<const Observer> window_means(const Method& method, const LyapunovClaim* claim,
                                             const Resolution& resolution,
                                             std::vector<std::string> quantities, SavePoints bounds);

}  // namespace mirrorflow
