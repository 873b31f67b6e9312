#pragma once

#include <mirrorflow/sde/plan.hpp>

namespace mirrorflow {

/// The 2-norm of one method's position less another's, path by path.
DerivedQuantity distance_between(std::size_t method, std::size_t reference);

/// The 2-norm of a method's position, as the hidden quantity `_size`.
DerivedQuantity position_size(std::size_t method);

/// Whether a method follows the reference's SDE on the same Brownian path.
bool has_distance(const Entry& entry, const Entry& reference);

/// One method's quantity less another's, path by path.
DerivedQuantity difference_between(const Plan& plan, std::size_t method, std::size_t other,
                                   const std::string& quantity, std::string name);

/// Adds `distance` from the entry of this number to each method that has one, and `gap_difference` from the
/// first entry to each method that has a gap. Where only one of the two reports the gap of a running average,
/// the difference is that of their last iterates.
void add_comparisons(Plan& plan, std::optional<std::size_t> reference);
/// With the entry called "reference", if there is one.
void add_comparisons(Plan& plan);

}  // namespace mirrorflow
