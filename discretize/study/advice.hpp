#pragma once

// Words for what went wrong with a method's steps. A remedy is named only after it has been tried.

#include <mirrorflow/discretize/study/experiment.hpp>
#include <mirrorflow/sde/accuracy/diagnosis.hpp>
#include <mirrorflow/sde/substeps.hpp>

namespace mirrorflow {

class Adviser {
 public:
  /// For the method of this number, as `entry` runs it.
  Adviser(const Experiment& experiment, std::size_t method, Entry entry, const Runner& runner);

  /// Why its step could not be chosen, and what to do.
  std::string on_unsettled(const SubstepChoice& choice) const;

  struct Failure {
    std::string text;
    bool is_ours = false;  ///< an error-controlled solver gave up on a solution that may well go on
  };
  /// Why it lost paths, and what to do.
  Failure on_failure(const MethodResults& results) const;

 private:
  std::string cause_text(const Diagnosis& diagnosis) const;
  std::string undefined_text(const Diagnosis& diagnosis) const;
  std::string state_text(const Vector& state) const;
  std::string remedies(Cause cause, std::optional<Index> lost_path) const;
  std::optional<int> level_that_does(const std::string& kind, std::optional<Index> lost_path) const;

  const Experiment& experiment_;
  const MethodChoice& choice_;
  Entry entry_;
  const Runner& runner_;
};

}  // namespace mirrorflow
