#pragma once

#include <mirrorflow/discretize/leeway.hpp>
#include <mirrorflow/lib/formula/expression.hpp>
#include <mirrorflow/sde/ensemble.hpp>

namespace mirrorflow {

struct OrderLevel {
  double step_size = 0;
  Moments strong;  ///< the distance from the solution at t1
  Moments weak;    ///< the weak quantity less the solution's, path by path
  Index failed_paths = 0;
  double seconds = 0;  ///< for one path
};

struct MethodOrder {
  std::string name;
  std::vector<OrderLevel> levels;
  Estimate strong;
  Estimate weak;
  std::string strong_note;  ///< why levels were left out, or nothing was fitted
  std::string weak_note;
};

struct OrderStudy {
  Results results;  ///< of the methods at their first step size
  std::vector<MethodOrder> methods;
  std::string solution;  ///< what the errors are measured against
  std::string weak_quantity;
};

struct OrderOptions {
  int levels = 5;
  std::string weak_quantity;
  /// A solution for each state, in t and the Brownian motions as column_inputs(0, m).
  std::optional<std::vector<Expression>> exact{};
  Leeway leeway{};
};

/// Halves each entry's step `levels` times on one Brownian path, and fits the slopes of its errors at t1.
OrderStudy study_order(const Plan& plan, const OrderOptions& options, const Runner& runner = plain_runner);

}  // namespace mirrorflow
