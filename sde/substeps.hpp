#pragma once

#include <mirrorflow/sde/accuracy/diagnosis.hpp>
#include <mirrorflow/sde/ensemble.hpp>

namespace mirrorflow {

inline constexpr int max_automatic_level = 14;
/// The counted work (see Sde::work) that a choice may take, unless the run itself is large.
inline constexpr double usual_pilot_work = 3e9;

struct SubstepChoice {
  int level = 0;  ///< 2^level substeps
  bool settled =
      true;  ///< false if the cap on substeps or on work came first; `level` is then the last tried
  /// For each quantity, the estimated step error of its mean at the last saved time.
  std::vector<double> errors{};
  /// That of the worst mean or variance at any time, as a share of its scale.
  double relative_error = not_a_number;

  Incident failed{};  ///< in the last pilot

  // Where it did not settle:
  double time = not_a_number;   ///< from which the error was too large
  std::string quantity{};       ///< whose it was
  bool at_early_save = false;   ///< that time is a saved one within the first substeps
  bool at_narrow_band = false;  ///< the drift has conditions on a state too close for steps to land between
  bool converging = false;      ///< the error still fell with each doubling
  Diagnosis diagnosis{};        ///< of a failed path

  /// An error at least halves with each doubling.
  void refine_to(int finer);
};

struct PilotOptions {
  double most_work = usual_pilot_work;
  /// Whether the saved times may ask for more substeps, where a quantity is small at all of them.
  bool heeds_saves = true;
};

/// Doubles the substeps of a small pilot run until every mean and variance is as close to the SDE's as
/// Yardstick asks. The entries of `full` do not matter.
SubstepChoice choose_substeps(const Entry& entry, const Plan& full, const Runner& runner = plain_runner,
                              const PilotOptions& options = {});

}  // namespace mirrorflow
