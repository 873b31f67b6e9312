#pragma once

#include <mirrorflow/sde/ensemble.hpp>

namespace mirrorflow {

struct StepErrors {
  std::vector<double> estimates;  ///< they include the sampling error of the few paths behind them; infinite
                                  ///< where shorter steps do not converge either
  std::vector<double> certain;    ///< what is left without it
};

/// For an integrator that has run at a given step: the estimated step error of each quantity's mean at the
/// last saved time. It takes a small share of the run's counted work, or a few milliseconds' worth. Where
/// that is too little, the errors are NaN.
StepErrors estimate_step_errors(const Entry& entry, const Plan& plan, const MethodResults& results,
                                const Runner& runner = plain_runner);

}  // namespace mirrorflow
