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

/// What an order rests on.
struct OrderEvidence {
  struct Halving {
    double step_size = 0;  ///< before it
    Moments change;        ///< how far it moves a path, or what it takes off the weak quantity
  };

  Index paths = 0;  ///< in all; a halving may have fewer
  std::vector<Halving> halvings;
};

struct MethodOrder {
  std::string name;
  std::vector<OrderLevel> levels;  ///< of the first run
  Estimate strong;  ///< in the limit of short steps; the interval holds sampling error and bias
  Estimate weak;
  std::string strong_note;  ///< why steps were left out, or the order is not decided
  std::string weak_note;
  OrderEvidence strong_evidence{};
  OrderEvidence weak_evidence{};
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
  /// Under noise it must allow more paths. Without noise only its work counts, and pays for shorter steps.
  Leeway leeway{};
};

/// Halves each entry's step `levels` times on one Brownian path, and finds the orders of its errors at t1.
/// Within the leeway, it adds paths and steps until they are decided.
OrderStudy study_order(const Plan& plan, const OrderOptions& options, const Runner& runner = plain_runner);

}  // namespace mirrorflow
