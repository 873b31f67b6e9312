#pragma once

#include <mirrorflow/lib/random/random.hpp>

namespace mirrorflow {

/// Brownian increments for a tile, in time order, with each step of the grid cut into 2^level parts.
/// Finer levels are bridged from coarser ones, so every level sees the same path.
class BrownianPath {
 public:
  BrownianPath() = default;
  BrownianPath(std::uint64_t seed, Index first_path, Index width, Index drivers, int level);

  /// The next part of a step of length `step_length`. `given`, if not null, has the increments of whole steps
  /// in its rows, in place of drawn ones.
  TileIn next(double step_length, const Matrix* given = nullptr);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(streams_, second_halves_, current_, parts_done_);
  }

 private:
  std::vector<RandomStreams> streams_;  // one for each level
  std::vector<Tile> second_halves_;     // what each level has yet to hand out
  Tile current_;
  std::uint64_t parts_done_ = 0;
};

}  // namespace mirrorflow
