// What a condition on the state does to the step error. No step is cut there, so the error falls more slowly.
#pragma once

#include <mirrorflow/sde/sde.hpp>

#include <optional>

namespace mirrorflow {

bool has_condition_on_state(std::span<const Expression> formulas);
/// In its drift or its diffusion, which then hold no integrator to a strong order above 1/2.
bool has_jumps(const Sde& sde);

/// Why halving the step tells too little of its error, if that is so.
std::optional<std::string> why_error_is_unknown(const Sde& sde);

/// Whether the quantity has a condition on the state, so that most paths show no step error at all.
bool is_jumpy(const Sde& sde, const std::string& quantity);

/// How many more halvings keep a step from crossing a narrow band of a state unseen. For each quantity,
/// `moves` has how far a step may go. A method `counts_steps` in a band unless it seeks the edges itself.
int halvings_to_see_bands(const Sde& sde, const std::vector<double>& moves, bool counts_steps);

}  // namespace mirrorflow
