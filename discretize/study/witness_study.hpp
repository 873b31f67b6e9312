#pragma once

#include <mirrorflow/discretize/prove/dynamics.hpp>
#include <mirrorflow/discretize/prove/witness.hpp>
#include <mirrorflow/discretize/study/outcome.hpp>

namespace mirrorflow {

/// The experiment with only this method, with every default as it was found, and with no claim.
Study study_of_method(const Experiment& experiment, const MethodSpec& spec);

/// The same on another problem. Its noise is Gaussian and the same in all directions. It has this variance at
/// t = 1, or else follows a sigma that is a formula in t.
Study witness_study(const Experiment& experiment, const MethodSpec& spec, const proof::Witness& witness,
                    double variance);

/// Gives a study from above the method's claimed energy.
void copy_energy(const Experiment& experiment, const MethodSpec& spec, Study& study);

// A witness may be no valid problem, as one whose start has fallen outside its set is not.

/// Nothing for such a witness.
std::optional<Outcome> verified_witness(const Study& study);
/// A formula's value along the study's run without noise, after each number of steps; NaN for such a witness.
std::vector<double> replay(const Study& study, const std::string& formula);

}  // namespace mirrorflow
