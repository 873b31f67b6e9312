#pragma once

#include <mirrorflow/sde/accuracy/pilot.hpp>

namespace mirrorflow {

/// A pilot whose sampling error is over this many times the allowed error has blown up.
inline constexpr double most_by_chance = 128;

/// How two samples of one SDE differ, in units of the step error that a run may have.
struct Discrepancy {
  double bound = 0;    ///< what the sample cannot rule out, at the worst time and quantity
  double certain = 0;  ///< what is beyond the pilot's sampling error
  double asked = 0;    ///< `bound`, at the user's saved times and by their scale
  /// `bound` without what is nothing but step error: an observable such as r^2 - 1 on a circle, or the
  /// variance of a state that has none.
  double substantial = 0;
  double first_time = infinity;  ///< at which `bound` is above 1
  std::string quantity{};        ///< that is the first to be so
  /// For each statistic and time, its bound if chance alone may explain the difference, else infinity.
  std::vector<double> by_chance{};
  /// For each quantity, the difference of its means at the last saved time, or its bound if that is less.
  std::vector<double> errors{};
  /// For each quantity, the step error that its mean may have at the saved times.
  std::vector<double> allowed{};
};

/// The times that a pilot watches, and the step error allowed there. For a mean that is the larger of half
/// its standard error and 1% of the quantity's root mean square over paths and times. For a state's variance
/// it is the larger of half its standard error and 2% of its mean over the times.
class Yardstick {
 public:
  /// Its own times depend only on the grid. It also watches a few of those that `full` saves.
  Yardstick(const Method& method, const Plan& full);

  const SavePoints& times() const { return times_; }
  /// The place of the last saved time among them.
  Index last_save() const { return last_save_; }
  /// `other` may have fewer paths. `before` is what the pair with twice the step gave: where paths part
  /// company between levels, as under chaos or mini-batches, the means never agree closely, but a bias at
  /// least halves with each doubling.
  Discrepancy between(const Sample& sample, const Sample& other, const Discrepancy& before = {}) const;

 private:
  struct Statistic;
  void judge(const Statistic& statistic, const Discrepancy& before, Discrepancy& found) const;

  SavePoints times_;
  Index last_save_ = 0;
  std::vector<bool> own_;
  std::vector<bool> asked_;
  Outputs outputs_;
  Index gap_;  // it falls over decades, so its error is judged against its size at each time
  double negligible_;
  double paths_;
};

}  // namespace mirrorflow
