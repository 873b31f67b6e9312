#pragma once

#include <mirrorflow/discretize/observers/inequality.hpp>
#include <mirrorflow/discretize/verify/resolution.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>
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
  /// The states and times for which it is claimed are those where this is not zero; 1 stands for all. Without
  /// it, or if it reads only t and k, they must also be ones that a run can reach.
  std::optional<Expression> domain{};

  /// 1 in the domain and 0 outside, as far as a formula tells.
  Expression inside() const { return domain ? truth_of(*domain) : 1; }
  bool needs_reach() const { return !domain || ((*domain)->uniform && (*domain)->op != Op::constant); }
};

namespace incident {
inline const std::string claim_fails = "claim fails";
inline const std::string claim_undefined = "claim undefined";
inline const std::string left_domain = "left the domain";
}  // namespace incident

/// Tests the claim at every state that an integrator visits, and adds the quantities V, LV and V_bound. The
/// method must outlive it.
std::shared_ptr<const Observer> sde_claim(const Method& method, const LyapunovClaim& claim,
                                          const Resolution& resolution);
/// Follows the claimed energy of a discrete method from step to step, and adds the quantity V. The run starts
/// after `first_step` steps.
std::shared_ptr<const Observer> discrete_claim(const LyapunovClaim& claim, const Resolution& resolution,
                                               Index first_step = 0);

/// The same two claims, at any state. The method must outlive them.
std::shared_ptr<const Inequality> generator_inequality(const Method& method, const LyapunovClaim& claim,
                                                       const Resolution& resolution);
std::shared_ptr<const Inequality> step_inequality(const Method& method, const LyapunovClaim& claim,
                                                  const Resolution& resolution);

}  // namespace mirrorflow
