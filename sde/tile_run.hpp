#pragma once

#include <mirrorflow/sde/noise_source.hpp>
#include <mirrorflow/sde/results.hpp>

#include <chrono>

namespace mirrorflow {

using Clock = std::chrono::steady_clock;

/// What all tiles of a plan share, worked out once.
struct Layout {
  explicit Layout(const Plan& checked_plan);

  struct Part {
    NoiseRequest noise;
    Outputs outputs;
    std::vector<std::string> quantity_names;
  };

  /// The lanes of the tile of this number.
  Index width_of(Index tile) const {
    return plan.padded ? width : std::min(width, plan.paths - tile * width);
  }

  const Plan& plan;
  Index width;
  Index sampled_paths;
  std::vector<Part> parts;  ///< for each entry
};

/// All methods of a plan on one tile of paths. It can stop after any substep and go on later.
class TileRun {
 public:
  TileRun() = default;
  explicit TileRun(Index number) : number_(number) {}

  void advance(const Layout& layout, Clock::time_point deadline);

  Index number() const { return number_; }
  bool done() const { return done_; }
  /// From 0 to 1.
  double progress(const Layout& layout) const;
  std::vector<MethodResults>& results() { return results_; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(number_, next_save_, done_, walkers_, previous_, results_);
  }

 private:
  struct Walker {
    MethodState state;
    NoiseSource noise;
    Index substeps_done = 0;

    template <class Archive>
    void serialize(Archive& archive) {
      archive(state, noise, substeps_done);
    }
  };

  void start(const Layout& layout);
  bool walk_all(const Layout& layout, Index step, Clock::time_point deadline);
  static void walk(const Layout& layout, std::size_t method, Walker& walker, Index until_substep);
  MethodState state_between_steps(const Layout& layout, std::size_t method, const SavePoint& save);
  void observe(const Layout& layout);
  void record(const Layout& layout, std::size_t method, const MethodState& state, const Tile& quantities);

  Index number_ = 0;
  std::size_t next_save_ = 0;
  bool done_ = false;
  std::vector<Walker> walkers_;
  std::vector<Tile> previous_;
  std::vector<Tile> current_;
  std::vector<MethodResults> results_;
};

}  // namespace mirrorflow
