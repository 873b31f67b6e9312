#pragma once

#include <mirrorflow/sde/stride.hpp>

#include <atomic>

namespace mirrorflow {

/// What the clock has shown of one method in a run, to all its tiles. No result depends on it.
class Pace {
 public:
  /// `substeps` are those of all tiles together.
  Pace(const Strider* strider, Index width, double substeps);

  /// How many substeps to take before the next look at the clock. So many that cheap ones do not pay for it,
  /// and so few that slow ones do not overrun it.
  Index slice() const { return slice_; }
  void note(Index substeps, double seconds);

 private:
  static constexpr double slice_seconds = 5e-3;
  static constexpr double sample_seconds = 5e-4;  // from which the length of the run is foretold

  const Strider* strider_;
  Index width_;
  double substeps_;
  double shortest_slice_;
  std::atomic<double> single_step_seconds_ = 0;
  std::atomic<Index> slice_ = 1;
  std::atomic<double> seconds_spent_ = 0;
  std::atomic<double> substeps_done_ = 0;
};

}  // namespace mirrorflow
