#pragma once

#include <mirrorflow/discretize/verify/resolution.hpp>
#include <mirrorflow/sde/observer.hpp>

namespace mirrorflow {

std::string described_state(const std::vector<std::string>& names, const Vector& state);

/// The claim LV <= -rate V + offset for an SDE, or V+ - V <= (-rate V + offset) dt for a discrete method.
/// The formulas read t, k and the blocks of the method's layout.
struct LyapunovClaim {
  Expression energy;
  Expression rate;
  Expression offset;
  std::vector<Expression> variables;  ///< the state, as the formulas read it
  /// The state in words, for a counter-example: "x = 1, v = 2".
  std::function<std::string(const Vector&)> describe = [](const Vector& state) {
    return described_state(numbered("x", state.size()), state);
  };
};

namespace incident {
inline const std::string claim_fails = "claim fails";
inline const std::string claim_undefined = "claim undefined";
}  // namespace incident

/// Tests the claim at every state that an integrator visits, and adds the quantities V, LV and V_bound. The
/// method must outlive it.
std::shared_ptr<const Observer> sde_claim(const Method& method, const LyapunovClaim& claim,
                                          const Resolution& resolution);
/// Follows the claimed energy of a discrete method from step to step, and adds the quantity V.
std::shared_ptr<const Observer> discrete_claim(const LyapunovClaim& claim, const Resolution& resolution);

}  // namespace mirrorflow
