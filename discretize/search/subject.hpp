#pragma once

#include <mirrorflow/discretize/observers/premises.hpp>
#include <mirrorflow/discretize/verification.hpp>

namespace mirrorflow {

/// A method's claim, with what a search must know of its domain.
struct Subject {
  const Method& method;        ///< without observers
  const LyapunovClaim* claim;  ///< null for the allowance of its ledger
  const Resolution& resolution;
  TimeGrid grid;
  Index last_step = 0;  ///< the claim is made up to here, which may be past the end of the grid
  Premises premises{};  ///< states at which they fail are outside the domain
  std::uint64_t seed = 0;

  const Sde& sde() const { return method.sde(); }
  const Problem* problem() const { return sde().problem_if_any(); }
  bool is_discrete() const { return method.integrator() == nullptr; }
  bool is_noisy() const { return sde().noise().kind != NoiseKind::none; }
  /// Whether the claim is about the mean over a step's noise. LV has taken that already.
  bool is_in_the_mean() const { return claim != nullptr && is_discrete() && is_noisy(); }
  /// Whether a state must be shown to lie on a run. Of a plain SDE's, only the signs are asked.
  bool needs_reach() const { return problem() != nullptr && (claim == nullptr || claim->needs_reach()); }

  /// Those of the method's step or the SDE's drift, and of the claim, with their parameters.
  std::vector<Expression> formulas() const;

  double time(double step) const { return grid.start + step * grid.step_size; }
  /// The step that begins there.
  Step step_from(double step, TileIn noise) const {
    return {time(step), time(step + 1), std::llround(step) + 1, {grid.step_size, noise, noise}};
  }
};

/// Of a claim or, if that is null, of the entry's ledger.
Subject subject_of(const Plan& plan, const Entry& entry, const LyapunovClaim* claim, const Claims& claims,
                   const Resolution& resolution);

}  // namespace mirrorflow
