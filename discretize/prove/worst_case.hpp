#pragma once

#include <mirrorflow/discretize/prove/decider.hpp>
#include <mirrorflow/discretize/prove/iteration.hpp>

namespace mirrorflow::proof {

/// The work grows with the third to the fourth power of the steps.
inline constexpr Index most_steps = 250;
/// Under noise each step adds a condition for each earlier symbol, and a set has more symbols.
inline Index most_noisy_steps(Constraint constraint) {
  return std::array{30, 12, 4}[static_cast<std::size_t>(constraint)];
}

/// A form's least upper bound over a class.
struct Bound {
  double value = not_a_number;  ///< certified
  std::optional<Checked> proof{};
  std::string why_none{};
  bool limits_norm = false;  ///< whether it needs x0 within the class's distance of the origin
};

/// Hears of each example that the solver finds, with the bound that goes with it, and says whether a run on
/// the example reaches that bound. The example is the last if `is_final`.
using Replay =
    std::function<bool(const UnknownProblem&, const gram::GramMatrix& example, double bound, bool is_final)>;

/// Of the form's mean, for an x0 within the class's distance if `limits_start`.
Bound least_bound(Form form, UnknownProblem& problem, bool limits_start, const Replay& replay = {});

/// Of a formula in the states after some steps from x0.
Bound worst_case(const Iteration& method, const Expression& measure, Index steps, const Replay& replay = {});

/// |x0 - x*|^2, or twice their Bregman divergence.
Form start_distance_squared(UnknownProblem& problem);

}  // namespace mirrorflow::proof
