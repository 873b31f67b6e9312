#pragma once

// The checks of how fast a mean falls: a flow's convergence, and a claimed exponent.

#include <mirrorflow/discretize/verify/exact_trend.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>

namespace mirrorflow {

/// The quantity that a claimed exponent is about. It refuses a method that has none.
std::string claimed_quantity(const std::string& name, const Method& method, bool has_energy);
/// The gap that a flow's predicted exponent is about.
std::string predicted_quantity(const MirrorFlow& flow);

/// `convergence`, and the fitted exponent. The verdict has the ledger's other checks.
void judge_convergence(const Evidence& evidence, const MirrorFlow& flow, const Resolution& resolution,
                       Verdict& verdict);

struct ExponentClaim {
  double exponent;
  std::string quantity;
  const ExactTrend* exact = nullptr;
  /// Of a method whose constants follow the length of its run: the last means of runs of several lengths.
  const Trend* ends = nullptr;
};

/// Adds the check `exponent`, and the fitted exponent if the verdict has none.
void judge_exponent(const Evidence& evidence, const ExponentClaim& claim, const Resolution& resolution,
                    const Runner& runner, Verdict& verdict);

}  // namespace mirrorflow
