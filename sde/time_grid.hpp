#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <cmath>
#include <vector>

namespace mirrorflow {

inline constexpr Index max_steps = 1'000'000'000'000;
inline constexpr Index max_saved_times = 10'000'001;

/// Equal steps from start to end; the last may be shorter. A time comes from its step's number, never from a
/// sum.
struct TimeGrid {
  double start = 0;
  double step_size = 1;
  Index steps = 0;
  double end = 0;

  static TimeGrid of_steps(double start, double step_size, Index steps);
  static TimeGrid until(double start, double step_size, double end);

  double time(Index step) const {
    // Spelled out, since the Python package joins code for processors that fuse this and that do not.
    return step == steps ? end : std::fma(static_cast<double>(step), step_size, start);
  }
  /// The same where each step is cut into 2^level equal substeps.
  double time(Index substep, int level) const {
    const Index step = substep >> level;
    const Index inner = substep - (step << level);
    if (inner == 0) return time(step);
    return time(step) + length(step) * static_cast<double>(inner) / static_cast<double>(Index{1} << level);
  }
  /// The length of the step that begins at time(step).
  double length(Index step) const { return step + 1 == steps ? end - time(step) : step_size; }
};

struct SavePoint {
  Index step = 0;  ///< the steps completed by then
  double time = 0;
  bool between_steps = false;
};

using SavePoints = std::vector<SavePoint>;

/// These sort their input, drop repeats, and refuse what is outside the grid.
SavePoints saves_at_times(const TimeGrid& grid, std::vector<double> times);
SavePoints saves_at_steps(const TimeGrid& grid, std::vector<Index> steps);
SavePoints saves_every(const TimeGrid& grid, Index stride);

/// About `count` steps with both ends, evenly spaced in t or in log t.
SavePoints spaced_saves(const TimeGrid& grid, Index count, bool logarithmic);

}  // namespace mirrorflow
