#pragma once

#include <mirrorflow/sde/method.hpp>
#include <mirrorflow/sde/noise/noise_source.hpp>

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

}  // namespace mirrorflow
