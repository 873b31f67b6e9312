#pragma once

#include <mirrorflow/sde/ensemble.hpp>

namespace mirrorflow {

inline constexpr int max_automatic_level = 14;

struct SubstepChoice {
  int level = 0;              ///< 2^level substeps
  double relative_error = 0;  ///< the largest relative change of a watched mean in the last doubling
  bool settled = true;        ///< false if the cap came first
};

/// Doubles the substeps of a small pilot run until the SDE's settling quantities change by less than the
/// larger of 1% and half the standard error of the full run. Only the grid, the seed and the paths of `full`
/// matter.
SubstepChoice choose_substeps(const Entry& entry, const Plan& full, const Runner& runner = plain_runner);

}  // namespace mirrorflow
