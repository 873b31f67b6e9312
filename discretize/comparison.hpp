#pragma once

#include <mirrorflow/sde/plan.hpp>

namespace mirrorflow {

/// The 2-norm of one method's position less another's, path by path.
DerivedQuantity distance_between(std::size_t method, std::size_t reference);

/// One method's quantity less another's, path by path.
DerivedQuantity difference_between(const Plan& plan, std::size_t method, std::size_t other,
                                   const std::string& quantity, std::string name);

/// Adds `distance` from the entry called "reference" to each method that follows the same SDE on the same
/// Brownian path, and `gap_difference` from the first entry to each method that has a gap.
void add_comparisons(Plan& plan);

}  // namespace mirrorflow
