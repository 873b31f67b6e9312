#pragma once

#include <mirrorflow/discretize/proof.hpp>
#include <mirrorflow/discretize/study/experiment.hpp>
#include <mirrorflow/discretize/study/reference_error.hpp>
#include <mirrorflow/discretize/tuning.hpp>
#include <mirrorflow/sde/substeps.hpp>

namespace mirrorflow {

enum ExitStatus : std::uint8_t { done = 0, violated = 1, bad_input = 2, inconclusive = 3, failed_paths = 4 };

/// An experiment with all that its command found.
struct Outcome {
  Experiment experiment;
  Results results{};
  /// Of the integrators, with their step errors. `relative_error` is NaN where no pilot chose.
  std::map<std::string, SubstepChoice> substeps{};
  std::optional<std::size_t> reference{};  ///< the first method of that kind
  double reference_error = not_a_number;   ///< in `compare`: its own mean distance from the SDE at the end
  bool has_undefined_values = false;       ///< a mean leaves out paths on which its quantity has none
  std::map<std::string, Tuning> tunings{};
  std::map<std::string, Verdict> verdicts{};
  std::map<std::string, Proof> proofs{};
  std::optional<OrderStudy> order{};
  std::optional<Vector> exact_gap{};
  double exact_exponent = not_a_number;

  ExitStatus status() const;
  /// Of a quantity's mean at the last saved time; NaN if there is no estimate.
  double step_error(const MethodResults& method, std::string_view quantity) const;
  /// A bound in place of a method's last distance, where that is lost in the reference's own error.
  std::optional<double> distance_bound(const MethodResults& method) const;
};

/// Hears each of an experiment's notes as soon as it is known.
using Listener = std::function<void(const std::string&)>;

/// Tunes, chooses substeps and runs the command. It touches no file.
Outcome run(Experiment experiment, const Runner& runner = plain_runner, const Listener& listener = {});

}  // namespace mirrorflow
