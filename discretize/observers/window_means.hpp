#pragma once

#include <mirrorflow/discretize/observers/claim.hpp>
#include <mirrorflow/sde/time_grid.hpp>

namespace mirrorflow {

/// The hidden quantity that has each path's average of `quantity` since the last bound.
inline std::string window_mean_of(const std::string& quantity) { return "_mean_" + quantity; }

struct Averaging {
  std::vector<std::string> quantities;  ///< one that the method does not measure itself is the claim's V
  SavePoints bounds;                    ///< of the windows
  double first_end;                     ///< no run ends before this time
  bool is_fine;                         ///< whether a slope must be told to a tenth, and not just its sign
};

/// Averages some quantities over windows of time, so that no cycle passes for a trend. Of the first it also
/// gives `_square` and `_log`. Over a solved problem it adds `_length`, `_gap_error` and `_squared_distance`,
/// where a run may end. The method and the claim must outlive it.
std::shared_ptr<const Observer> window_means(const Method& method, const LyapunovClaim* claim,
                                             const Resolution& resolution, Averaging averaging);

}  // namespace mirrorflow
