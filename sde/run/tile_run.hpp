#pragma once

#include <mirrorflow/sde/results.hpp>
#include <mirrorflow/sde/run/cut_steps.hpp>
#include <mirrorflow/sde/run/pace.hpp>

#include <chrono>

namespace mirrorflow {

using Clock = std::chrono::steady_clock;

/// What all tiles of a plan share, worked out once.
struct Layout {
  explicit Layout(const Plan& checked_plan);

  struct Part {
    Route route;
    Outputs outputs;
    std::vector<std::string> quantity_names;  ///< at the saved times
    std::vector<std::string> inspected_names;
    Index sampled_paths;
    std::shared_ptr<Pace> pace;
  };

  /// The lanes of the tile of this number.
  Index width_of(Index tile) const {
    return plan.padded ? width : std::min(width, plan.paths - tile * width);
  }

  const Plan& plan;
  Index width;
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
    archive(number_, saves_, inspections_, done_, walkers_, results_);
  }

 private:
  /// How far the run is in a list of times.
  struct Cursor {
    std::size_t next = 0;
    std::vector<Tile> previous;  ///< each method's quantities at the time before
    std::vector<Tile> current;

    void pass() {
      previous.swap(current);
      ++next;
    }

    template <class Archive>
    void serialize(Archive& archive) {
      archive(next, previous);
    }
  };

  void start(const Layout& layout);
  bool walk_all(const Layout& layout, Index step, Clock::time_point deadline);
  MethodState state_between_steps(const Layout& layout, std::size_t method, const SavePoint& save) const;
  void measure(const Layout& layout, const SavePoint& time, const std::vector<MethodState>& between,
               bool may_fail);
  void derive(const Layout& layout, Cursor& cursor, const std::vector<MethodState>& between);
  void inspect(const Layout& layout);
  void save(const Layout& layout, bool is_measured);
  void keep(const Layout& layout, std::size_t method, const MethodState& state);
  const MethodState& state_of(std::size_t method, const std::vector<MethodState>& between) const {
    return between.empty() ? walkers_[method].state : between[method];
  }

  Index number_ = 0;
  Cursor saves_;
  Cursor inspections_;
  bool done_ = false;
  std::vector<Walker> walkers_;
  std::vector<Tile> measured_;  // each method's own quantities
  std::vector<MethodResults> results_;
};

}  // namespace mirrorflow
