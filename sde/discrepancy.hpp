#pragma once

#include <mirrorflow/sde/pilot.hpp>

namespace mirrorflow {

/// How two samples of one SDE differ, in units of the step error that a run may have.
struct Discrepancy {
  double bound = 0;    ///< what the sample cannot rule out, at the worst time and quantity
  double certain = 0;  ///< what is beyond the pilot's sampling error
  double asked = 0;    ///< `bound`, at the user's saved times and by their scale
  /// `bound` without the observables that are nothing but step error, as r^2 - 1 is on a circle.
  double substantial = 0;
  double first_time = infinity;  ///< at which `bound` is above 1
  std::string quantity{};        ///< that is the first to be so
};

/// The times that a pilot watches, and the step error allowed there. For a mean that is the larger of half
/// its standard error and 1% of the quantity's root mean square over paths and times; for a variance, of half
/// its standard error and 2% of its mean over the times.
class Yardstick {
 public:
  /// Its own times depend only on the grid. It also watches a few of those that `full` saves.
  Yardstick(const Method& method, const Plan& full);

  const SavePoints& times() const { return times_; }
  /// `other` may have fewer paths.
  Discrepancy between(const Sample& sample, const Sample& other) const;

 private:
  SavePoints times_;
  std::vector<bool> own_;
  std::vector<bool> asked_;
  Outputs outputs_;
  std::vector<Index> falling_;
  double negligible_;
  double paths_;
};

}  // namespace mirrorflow
