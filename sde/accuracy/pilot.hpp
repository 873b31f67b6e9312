#pragma once

// Small runs that show a method's step error.

#include <mirrorflow/sde/ensemble.hpp>
#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {

/// The counted work (see Sde::work) of an entry on all paths and steps of a plan.
double counted_work(const Entry& entry, const Plan& plan);

Index pilot_paths_for(const Sde& sde);

/// Another integrator on the same SDE.
std::shared_ptr<const Method> with_integrator(const std::shared_ptr<const Method>& method,
                                              std::shared_ptr<const Integrator> integrator);

/// A second opinion on a method's SDE: an explicit rule whose drift is of second order, and which cuts each
/// pair of substeps at an irregular point, so that no period fits its steps. Its level must be 1 or more, and
/// it has no values between steps.
std::shared_ptr<const Method> witness_of(const std::shared_ptr<const Method>& method);

/// Each path's quantities at each saved time of a pilot.
struct Sample {
  std::vector<Matrix> paths;  ///< quantities by saved times; NaN from where the path failed
  Incident failed;

  /// The values of one quantity at one saved time.
  Eigen::ArrayXd at(Index quantity, Index save) const;
};

/// Runs the entries on the grid, saved times, paths and seed of `pilot`.
std::vector<Sample> samples_of(const std::vector<Entry>& entries, Plan pilot, const Runner& runner,
                               const std::string& stage);

/// How far the means of two samples are apart, path by path. Paths that only one has are left out.
Moments paired_difference(const Eigen::ArrayXd& first, const Eigen::ArrayXd& second);

}  // namespace mirrorflow
