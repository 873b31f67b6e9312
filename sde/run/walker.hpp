#pragma once

#include <mirrorflow/lib/formula/passes/switches.hpp>
#include <mirrorflow/sde/method.hpp>
#include <mirrorflow/sde/noise/noise_source.hpp>
#include <mirrorflow/sde/time_grid.hpp>

namespace mirrorflow {

/// One method on one tile, with all that it needs to go on.
struct Walker {
  MethodState state;
  NoiseSource noise;
  Index substeps_done = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(state, noise, substeps_done);
  }
};

/// What the walkers of one method share.
struct Route {
  const Method& method;
  const TimeGrid& grid;
  int level;
  NoiseRequest noise;
  std::vector<Switch> switches;
};

/// Takes substeps, many at once where the method can, and notes the paths that fail.
void walk(const Route& route, Walker& walker, Index until_substep);

/// Notes the lanes of `values` that are not finite.
void note_failures(TileIn values, Index step, double time, MethodState& state);

}  // namespace mirrorflow
