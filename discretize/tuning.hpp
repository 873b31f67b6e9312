#pragma once

#include <mirrorflow/sde/ensemble.hpp>

namespace mirrorflow {

/// Every method gets this many trial runs, however many constants it has.
inline constexpr int tuning_trials = 72;
/// A constant is searched within this factor of where it starts, either way.
inline constexpr double tuning_range = 65536;

struct Tuning {
  std::vector<double> constants;
  std::vector<bool> at_edge;  ///< whether the best value is at an end of the search
  double gap = infinity;      ///< the mean final gap of the best trial
  bool has_effect = true;  ///< false if the gap is the same whatever the constants; they are then the start
};

/// Looks for the positive constants with the least mean gap at the end of `plan`'s grid, on paths of another
/// seed than the plan's. Each constant should make the method more cautious as it grows.
/// `dispensable` is the place of one that the method can do without, if there is one.
Tuning tune(const std::vector<double>& start, std::optional<Index> dispensable,
            const std::function<Entry(const std::vector<double>&)>& make, const Plan& plan,
            const Runner& runner = plain_runner);

}  // namespace mirrorflow
