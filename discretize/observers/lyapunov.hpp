#pragma once

#include <mirrorflow/discretize/verify/mean_tests.hpp>
#include <mirrorflow/discretize/verify/resolution.hpp>
#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {

std::string described_state(const std::vector<std::string>& names, const Vector& state);

/// The claim LV <= -rate V + offset for an SDE, or V+ - V <= (-rate V + offset) dt for a discrete method.
/// The formulas read t, k, the method's first tile as input tile 0 and a formula method's own states as
/// tile 1.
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

/// The same method, testing the claim at every state that it visits. It adds the quantities V, LV and
/// V_bound.
std::shared_ptr<const Method> with_claim(const Integration& method, const LyapunovClaim& claim,
                                         const Resolution& resolution);

/// balance, decay and bound.
Verdict check_claim(const Evidence& evidence, const LyapunovClaim& claim, const Runner& runner);

}  // namespace mirrorflow
