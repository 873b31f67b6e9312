#pragma once

#include <mirrorflow/sde/run/tile_run.hpp>

namespace mirrorflow {

/// A plan in progress. Tiles run side by side in short rounds, and merge in the order of their numbers, so
/// the results are the same bytes on any number of threads and memory does not grow with paths or steps.
class Ensemble {
 public:
  /// The plan must outlive it. Of `shares` processes that split the tiles, this is number `share`.
  explicit Ensemble(const Plan& plan, Index share = 0, Index shares = 1);

  /// Runs for about a tenth of a second, and returns the tiles of this share that ended.
  std::vector<TileRun> run_round();
  /// Takes ended tiles, of any share and in any order.
  void merge(std::vector<TileRun> ended);

  bool done() const { return merged_tiles_ == tile_count_; }
  Index merged_tiles() const { return merged_tiles_; }
  /// A share that does not merge learns here how far the merging has come, so that it does not run far ahead.
  void follow(Index merged_tiles) { merged_tiles_ = merged_tiles; }
  double progress() const;
  Results finish();

  /// Where a run stands, however it is split. The tiles of other shares may be added to that of the merging
  /// one.
  struct Position {
    Index merged_tiles = 0;
    std::vector<MethodResults> merged;
    std::vector<TileRun> tiles;  ///< begun and not yet merged

    template <class Archive>
    void serialize(Archive& archive) {
      archive(merged_tiles, merged, tiles);
    }
  };
  Position position() const;
  /// Before the first round.
  void resume(Position position);

 private:
  void merge_next(std::vector<MethodResults>& tile);

  Layout layout_;
  Index tile_count_;
  Index open_tiles_;
  Index shares_;
  Index next_tile_;
  Index merged_tiles_ = 0;
  std::vector<TileRun> running_;
  std::map<Index, TileRun> waiting_;  // ended, behind one that has not
  std::map<Index, TileRun> resumed_;
  Results results_;
};

/// Carries out a plan; `stage` says in a few words what it is for. An application supplies its own to show
/// progress, to keep checkpoints or to use several machines.
using Runner = std::function<Results(const Plan& plan, const std::string& stage)>;

Results run(const Plan& plan);

inline Results plain_runner(const Plan& plan, const std::string& /*stage*/) { return run(plan); }

}  // namespace mirrorflow
