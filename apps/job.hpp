#pragma once

#include <mirrorflow/apps/experiment/experiment.hpp>
#include <mirrorflow/discretize/tuning.hpp>
#include <mirrorflow/sde/substeps.hpp>

namespace mirrorflow {

enum ExitStatus : std::uint8_t { done = 0, violated = 1, bad_input = 2, inconclusive = 3, failed_paths = 4 };

/// An experiment with all that its command found.
struct Outcome {
  Experiment experiment;
  Results results{};
  std::map<std::string, SubstepChoice>
      substeps{};  ///< of the integrators; a negative error if the user chose
  std::map<std::string, Tuning> tunings{};
  std::map<std::string, Verdict> verdicts{};
  std::optional<OrderStudy> order{};
  std::optional<Vector> exact_gap{};

  ExitStatus status() const;
};

/// Hears each of an experiment's notes as soon as it is known.
using Listener = std::function<void(const std::string&)>;

/// Tunes, chooses substeps and runs the command. It touches no file.
Outcome run_job(Experiment experiment, const Runner& runner = plain_runner, const Listener& listener = {});

}  // namespace mirrorflow
