#pragma once

// What tuning may vary in each kind of method.

#include <mirrorflow/discretize/kinds/catalog.hpp>

namespace mirrorflow {

/// A method's free constants, and how they turn into settings.
struct FreeConstants {
  std::vector<std::string> names;
  std::vector<double> start;
  std::optional<Index> dispensable;  ///< the factor of a growing term, which is added to the first constant
  std::function<void(const std::vector<double>&, MethodSpec&)> apply;
};

/// None for an integrator. `spec` is as the user gave it: a setting there is scaled, not replaced.
FreeConstants free_constants(const MethodSpec& spec, const Model& model,
                             const std::optional<std::string>& flow_shrinkage);

}  // namespace mirrorflow
