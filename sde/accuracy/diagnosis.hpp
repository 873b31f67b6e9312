#pragma once

#include <mirrorflow/sde/plan.hpp>

namespace mirrorflow {

enum class Cause : std::uint8_t {
  unknown,
  undefined,         ///< the drift or the diffusion has no value at an ordinary state
  stiff,             ///< the drift relaxes or turns faster than the steps can follow
  overshoot,         ///< the drift pulls back faster than linearly, so a step from far out lands farther out
  noise_overshoots,  ///< the diffusion grows faster than linearly
  growth,            ///< the solution itself leaves all bounds
  stall,             ///< an error-controlled solver cannot get on, at a switch or a pole of the drift
  too_long,          ///< an error-controlled solver is getting on, but has used up its work
  hidden_mode,       ///< an implicit step damps what it does not resolve
  unsolved,          ///< Newton's method did not converge
};

/// Why an integrator lost a path.
struct Diagnosis {
  Cause cause = Cause::unknown;
  double time = not_a_number;  ///< at which the trouble began
  Vector state{};              ///< at that time
  Index component = 0;         ///< whose drift or diffusion is undefined
  bool in_diffusion = false;
};

/// Walks the first path of `failed` again and watches it. The entry must be an integrator.
Diagnosis diagnose(const Entry& entry, const Plan& plan, const Incident& failed);

/// Whether the entry is an implicit integrator that, somewhere on the first path, damps a mode that in truth
/// grows or goes on turning.
bool hides_a_mode(const Entry& entry, const Plan& plan);

/// Whether this one path of the plan stays finite to the end.
bool survives(const Entry& entry, const Plan& plan, Index path);

}  // namespace mirrorflow
