#pragma once

#include <mirrorflow/discretize/prove/decider.hpp>
#include <mirrorflow/discretize/prove/dynamics.hpp>

namespace mirrorflow::proof {

/// An inequality about each step or instant of a method.
struct Assertion {
  std::string name;
  /// It is claimed not to be positive. Nothing at a time for which there is no claim.
  std::function<std::optional<Form>(const Transition&)> excess;
  std::function<NoiseUse(double when)> noise;
  bool is_stationary = false;
  /// Whether it is claimed at every state, and not only at those that steps lead to.
  bool is_for_any_state = false;
};

/// V+ - V <= (-rate V + offset) dt, or the same of LV, in the mean. Of the domain it reads only a condition
/// on t or k.
struct EnergyClaim {
  Expression energy;
  Expression rate = 0;
  Expression offset = 0;
  std::optional<Expression> domain{};

  Assertion decay(const Dynamics& method) const;
  /// Without that, decay would prove nothing.
  Assertion lower_bound(const Dynamics& method) const;
};

struct Finding {
  std::vector<Checked> certificates{};
  std::string covers{};
  /// If it is not certified: why, and where.
  std::string doubt{};
  double when = 0;
  bool was_seen_to_fail = false;
};

Finding decide(const Dynamics& method, const Assertion& assertion, const std::vector<double>& times);

}  // namespace mirrorflow::proof
