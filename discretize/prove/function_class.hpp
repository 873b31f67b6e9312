#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mirrorflow {

/// Each admits all the problems of those before it.
enum class Constraint : std::uint8_t { none, convex_set, any_norm };

inline const std::vector<std::string> constraint_names{"none", "convex-set", "any-norm"};

/// The problems that a proof speaks of.
struct FunctionClass {
  double smoothness = 1;
  double convexity = 0;
  Constraint constraint = Constraint::none;
  double distance = 1;    ///< of x0 from x*; in any norm, the root of twice their Bregman divergence
  double start_norm = 0;  ///< of x0, which matters only to a rule that singles out the origin
};

}  // namespace mirrorflow
