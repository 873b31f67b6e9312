#pragma once

#include <mirrorflow/discretize/prove/assertion.hpp>
#include <mirrorflow/lib/formula/oracles.hpp>

namespace mirrorflow::proof {

/// The scalars of which an energy is sought as a combination: the gaps at some points, and the products of
/// the states and of the gradients at some points. Those that depend on the others are left out.
std::vector<Expression> energy_features(const Dynamics& method, const Oracles& oracles,
                                        const std::vector<Expression>& gap_points,
                                        const std::vector<Expression>& gradient_points);

/// An energy that was found, and has been certified as any claim is.
struct FoundEnergy {
  EnergyClaim claim;
  std::vector<Checked> certificates{};
  Index steps = 0;              ///< for which it is claimed; 0 for all
  double bound = not_a_number;  ///< that it gives on the measure, after those steps
};

/// Adds the certificates of its decay and its lower bound, and returns whether there are any.
bool certify(const Dynamics& method, FoundEnergy& found, const std::vector<double>& times);

Expression combination(const std::vector<Expression>& features, const Vector& coefficients);

}  // namespace mirrorflow::proof
