#pragma once

#include <mirrorflow/lib/formula/backends/loop_source.hpp>

namespace mirrorflow {

class CompiledCode;

/// A rule as machine code for tiles of one width. It gives the bytes that a Program of the rule gives.
class NativeLoop {
 public:
  NativeLoop(const LoopRule& loop, Index width);
  NativeLoop(const NativeLoop&) = delete;

  /// See CompiledCode::announce(). These two are for one thread at a time.
  void announce(double seconds);
  bool is_ready();
  /// How many steps a Run should get at once, so that their noise stays in the nearest cache.
  Index block_steps() const;

  /// A tile's states on their way through the loop, which must be ready.
  class Run {
   public:
    /// Of the tiles, it reads and writes those that its rule names. Lanes from `live` on may be left behind.
    Run(const NativeLoop& loop, std::vector<double*> tiles, std::span<double> shared, Index live);

    /// Where the step's number `index` goes for each step of a block; no entries if the rule does not read
    /// it.
    Eigen::Map<Vector, 0, Eigen::InnerStride<>> numbers(Index index, Index steps);
    /// The noise has the columns of one step after those of another.
    void take(Index steps, TileIn noise, TileIn more_noise);
    /// What the last take() recorded, one step after another.
    TileIn record() const { return TileIn(record_).columns(0, recorded_steps_ * loop_.plan_.record_columns); }
    /// Puts the states back. Those that no step reads are not brought up to date.
    void finish();

   private:
    template <class Move>
    void for_states(Move move);

    const NativeLoop& loop_;
    std::vector<double*> tiles_;
    std::span<double> shared_;
    Matrix work_;       // a column for the tile, or for each path
    Matrix table_;      // a column for each step
    Matrix own_noise_;  // a column for each path that has vectors of its own
    Tile record_;
    Index recorded_steps_ = 0;
  };

 private:
  Index width_;
  LoopPlan plan_;
  LoopHost host_;
  CompiledCode& code_;
  NumbersFunction* numbers_ = nullptr;
  StepsFunction* steps_ = nullptr;
};

}  // namespace mirrorflow
