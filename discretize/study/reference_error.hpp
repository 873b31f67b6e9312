#pragma once

#include <mirrorflow/sde/ensemble.hpp>

namespace mirrorflow {

/// A distance means something only if it is this many times the reference's own error.
inline constexpr double least_distance_ratio = 5;

struct ReferenceChoice {
  int level = 0;
  double error = not_a_number;  ///< its mean distance from the SDE's own solution, at the last saved time
};

/// Measures the reference's own error path by path. If `may_refine`, it also adds substeps until that error
/// is small beside each method's distance, as far as that helps and the work allows.
ReferenceChoice refine_reference(const Plan& plan, std::size_t reference, bool may_refine,
                                 const Runner& runner = plain_runner);

}  // namespace mirrorflow
