#pragma once

#include <mirrorflow/apps/session/archive.hpp>
#include <mirrorflow/apps/session/checkpoint_file.hpp>
#include <mirrorflow/apps/session/cluster.hpp>
#include <mirrorflow/apps/session/progress.hpp>

namespace mirrorflow {

/// A run stopped by SIGINT or SIGTERM, after its checkpoint was written.
struct Interrupted {
  int signal;
};

/// Carries out the stages of one job from the command line: split over the ranks, with a progress bar and
/// with checkpoints. A job asks for the same stages in the same order each time, so a number identifies one.
class Session {
 public:
  /// Only rank 0 uses `file`.
  Session(Cluster& cluster, ProgressBar& progress, CheckpointFile file, bool resume);

  Results run(const Plan& plan, const std::string& stage);
  /// Writes the finished stages, if any took long enough to be worth keeping.
  void keep_finished();

 private:
  /// What rank 0 tells the others after each round.
  struct Orders {
    Index merged_tiles = 0;
    int signal = 0;
    bool save = false;
  };

  Orders exchange(Ensemble& ensemble, std::vector<TileRun> ended);
  void save(const Ensemble& ensemble, std::size_t stage);

  Cluster& cluster_;
  ProgressBar& progress_;
  CheckpointFile file_;
  Checkpoint checkpoint_;
  std::size_t next_stage_ = 0;
  Clock::time_point next_save_;
};

}  // namespace mirrorflow
