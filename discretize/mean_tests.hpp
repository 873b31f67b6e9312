#pragma once

// Tests on the means of a run, shared by the checks of flows and of users' claims.

#include <mirrorflow/discretize/verdict.hpp>
#include <mirrorflow/sde/ensemble.hpp>

namespace mirrorflow {

/// Means need this many paths before Student's t describes them well enough.
inline constexpr Index least_paths_for_means = 16;

/// One method's results, with what its checks need to know of the run.
struct Evidence {
  const Plan& plan;
  const Entry& entry;
  const MethodResults& results;

  bool is_noisy() const { return entry.method->sde().noise().kind != NoiseKind::none; }
  double time(std::size_t save) const { return plan.saves[save].time; }
  /// The inconclusive check to report if there are too few paths for a mean.
  std::optional<Check> lacks_paths(const std::string& check_name) const;
};

struct Excess {
  std::size_t save;
  double mean;
  double allowed;
};

/// The first saved time at which the mean of `quantity` is above margin(save) by more than sampling explains.
/// The chance of a false alarm over all saved times is set to 1 in 10,000.
std::optional<Excess> first_excess(const Evidence& evidence, const std::string& quantity,
                                   const std::function<double(std::size_t)>& margin);

/// Whether the mean of `_remainder` is integration error. If it is above 1% of `_flux`, reruns with more
/// substeps tell an error that shrinks from a ledger that is wrong.
Check integration_balance(const Evidence& evidence, const Runner& runner);

/// The factor by which subtracting the martingale cut the final standard error.
double control_variate_gain(const Evidence& evidence);

/// The slope of log value against log t over [t1/10, t1]; NaN with fewer than three saved times there.
double late_slope_of(const SavePoints& saves, const Vector& values);

/// The same for the means of a grouped quantity, with its interval.
Estimate late_slope(const Evidence& evidence, const std::string& quantity);

/// "path 3 at t = 1.5 (step 12)".
std::string located(const Incident& incident);

/// Where a method's first path failed, and why. It must have one.
std::string first_failure(const MethodResults& results);

}  // namespace mirrorflow
