#pragma once

#include <mirrorflow/discretize/leeway.hpp>
#include <mirrorflow/discretize/search/placement.hpp>
#include <mirrorflow/discretize/verify/claim_checks.hpp>
#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {

/// Makes a method for a run on another grid.
using Remaker = std::function<std::shared_ptr<const Method>(const TimeGrid&)>;

/// What the user claims, beyond what the flow's theory does.
struct Claims {
  /// For the entry of this name, an energy that takes the place of the flow's ledger.
  std::map<std::string, LyapunovClaim> energies{};
  /// The mean gap (without one, the mean of V) falls at least like t to this power.
  std::optional<double> exponent{};
  /// The entries whose means did not settle under automatic substeps.
  std::vector<std::string> unsettled{};
  /// The entries whose steps or energies were written in terms of L.
  std::vector<std::string> use_smoothness{};
  /// Whether the flow's mu is a default, and so nobody's claim.
  bool mu_is_default = false;
  /// Whether the flow's ledger is kept and judged beside an energy too.
  bool keeps_ledger = false;
  Leeway leeway{};
  /// For the entries whose constants depend on the length of the run.
  std::map<std::string, Remaker> remakers{};
  /// For those that do not begin as their methods do. The plan's grid starts at that time.
  std::map<std::string, Beginning> beginnings{};
};

struct Verification {
  Results results;
  std::map<std::string, Verdict>
      verdicts;  ///< none for a method that has nothing to check, such as a baseline

  /// The worst of the verdicts.
  Status status() const;
};

/// Runs the plan with an energy ledger on each method that has one, and judges it. The checks look at
/// steps that depend only on the grid, so the plan's saves change no verdict. The results are those of the
/// plan, however far the claims' leeway extends it.
Verification verify(Plan plan, const Claims& claims = {}, const Runner& runner = plain_runner);

}  // namespace mirrorflow
