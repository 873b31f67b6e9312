// A process in continuous time stops wherever a condition on t changes, so that no step jumps over one.
#pragma once

#include <mirrorflow/lib/formula/passes/switches.hpp>
#include <mirrorflow/sde/noise/noise_source.hpp>
#include <mirrorflow/sde/plan.hpp>

namespace mirrorflow {

/// Where the method's steps on this grid are cut. Refuses a window too short for the noise to resolve.
std::vector<Switch> switches_in_time(const Method& method, const TimeGrid& grid);

/// A substep, or its beginning.
struct Substep {
  double time = 0;
  double end = 0;
  Index number = 1;
  double step_length = 0;  ///< of the grid's step that it lies in
  double fraction = 1;     ///< of a whole substep
};

/// Those that lie in it or touch it.
std::span<const Switch> switches_near(std::span<const Switch> switches, const Substep& substep);

/// Takes it, in pieces that end at any switches, each with its own part of the noise. Before each piece comes
/// a step of no length, on which observers see the formulas' new values.
void take_substep(const Route& route, const Substep& substep, Walker& walker);

}  // namespace mirrorflow
