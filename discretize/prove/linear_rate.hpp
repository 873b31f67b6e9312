#pragma once

#include <mirrorflow/discretize/prove/features.hpp>

namespace mirrorflow::proof {

struct LinearRate {
  /// Without noise, |x - x*| is at most a constant times this to the power k, or t.
  double factor = 1;
  std::vector<Checked> certificates{};
  /// Simpler than the one behind those certificates, at the price of a thousandth of the rate. Its offset
  /// pays for the class's noise.
  std::optional<FoundEnergy> energy{};
};

/// For a method that does not change with k or t. It seeks V, a quadratic form in the states and in the
/// gradients of the next two steps plus their gaps (Taylor, Van Scoy and Lessard 2018).
std::optional<LinearRate> find_linear_rate(const Dynamics& method, const Oracles& oracles);

}  // namespace mirrorflow::proof
