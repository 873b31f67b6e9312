#pragma once

#include <mirrorflow/sde/noise/brownian_path.hpp>
#include <mirrorflow/sde/sde.hpp>

namespace mirrorflow {

/// What one method needs of the noise.
struct NoiseRequest {
  std::uint64_t seed = 0;
  NoiseStructure structure{};
  int level = 0;  ///< the method takes 2^level substeps a step
  int resolution =
      0;  ///< the level at which the path is walked: finer than `level` only for areas and between steps
  bool area = false;
  const Matrix* given = nullptr;
};

/// Hands one method the noise of each substep. An area is summed up from the finest level of the run, so it
/// agrees with the path that the other methods see, and they pay nothing for it.
class NoiseSource {
 public:
  NoiseSource() = default;
  NoiseSource(const NoiseRequest& request, Index first_path, Index width);

  /// The next substep of a step of length `step_length`. The result lasts until the next call.
  Increment next(const NoiseRequest& request, double step_length);

  /// The first `fraction` of the next substep, which is the substep number `substep` of the run. Call it on a
  /// copy; `original` remembers the point, so that later ones agree with it.
  Increment part_of_next(const NoiseRequest& request, double step_length, double fraction, Index substep,
                         NoiseSource& original);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(first_path_, path_, extra_, between_, sum_, integral_, bridge_, bridged_leaf_, bridged_fraction_);
  }

 private:
  void add_leaf(TileIn increment, double length, bool area);
  Increment finish(double duration, bool area);
  void bridge(Index leaf, double fraction, double leaf_length);

  Index first_path_ = 0;
  BrownianPath path_;
  RandomStreams extra_;  // areas, or rows
  RandomStreams between_;
  Tile sum_;
  Tile integral_;
  Tile bridge_;  // the path less its chord, at the last point asked for between steps
  Index bridged_leaf_ = -1;
  double bridged_fraction_ = 0;
};

}  // namespace mirrorflow
