// A control variate for rules of strong order 1/2, whose changes from halving the step are mostly noise.
#pragma once

#include <mirrorflow/sde/ensemble.hpp>

namespace mirrorflow {

/// Its mean is exactly zero at any step size.
inline const std::string control_quantity = "_control";

/// The method with a last quantity, `control_quantity`, that follows the noise in `quantity` at the end of
/// the grid. A pilot on other paths fits it. Null where it does not apply or would not repay its work.
std::shared_ptr<const Method> with_martingale_control(const Entry& studied, const std::string& quantity,
                                                      const Plan& plan, const Runner& runner);

/// The work of a step with it, over that of a step without.
inline constexpr double control_effort = 2;

}  // namespace mirrorflow
