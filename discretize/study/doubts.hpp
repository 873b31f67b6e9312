#pragma once

// What a method's results should not be trusted for, as notes to the user.

#include <mirrorflow/lib/problem.hpp>
#include <mirrorflow/sde/accuracy/step_error.hpp>

namespace mirrorflow {

using Doubt = std::optional<std::string>;

/// A mean leaves out living paths, on which its quantity has no value.
Doubt undefined_values(const MethodResults& results, const std::string& quantity, const SavePoints& saves,
                       Index paths);

/// The paths that would carry such a mean may all be missing from the sample, and from its standard error.
Doubt heavy_tail(const MethodResults& results, const std::string& quantity);

/// A run can disprove an optimum that came from a local search.
Doubt negative_gap(const MethodResults& results, const Problem& problem, const SavePoints& saves);

/// The table shows the step error, but those who read only the numbers should hear of a gross one too.
Doubt gross_step_error(const MethodResults& results, const StepErrors& errors, const Outputs& outputs);

}  // namespace mirrorflow
