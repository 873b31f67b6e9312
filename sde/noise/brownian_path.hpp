#pragma once

#include <mirrorflow/sde/noise/brownian_bridge.hpp>

namespace mirrorflow {

/// Brownian increments for a tile, in time order, with each step of the grid cut into 2^level parts. They are
/// those that the bridge finds, at a cost that does not grow with the level.
class BrownianPath {
 public:
  BrownianPath() = default;
  BrownianPath(std::uint64_t seed, Index first_path, Index width, Index drivers, int level,
               bool with_areas = false);

  /// The next part of a step of length `step_length`. `given`, if not null, has the increments of whole steps
  /// in its rows, in place of drawn ones.
  TileIn next(double step_length, const Matrix* given = nullptr);
  /// As many parts as `increments` has room for, one after another.
  void next_block(double step_length, const Matrix* given, TileOut increments, TileOut areas);
  /// The same as next() for only the first `fraction` of the part, whose rest is lost.
  TileIn beginning_of_next(double step_length, double fraction, const Matrix* given = nullptr);
  /// Those of the last result; no columns unless they were asked for.
  TileIn areas() const { return {current_.areas.data(), whole_.rows(), with_areas_ ? whole_.cols() : 0}; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(streams_, bridge_, whole_, current_, second_halves_, with_areas_, parts_done_);
  }

 private:
  struct Part {
    Tile increments;
    Tile areas;
    BrownianBridge::Spares spares{};  // of the move that makes it

    template <class Archive>
    void serialize(Archive& archive) {
      archive(increments, areas);
    }
  };

  int level() const { return static_cast<int>(second_halves_.size()); }
  StepPart next_part() const { return {level(), parts_done_ % (std::uint64_t{1} << level())}; }
  /// The step of the next part, whose increments it draws if that is its first.
  BaseStep reach_step(double step_length, const Matrix* given);

  RandomStreams streams_;
  BrownianBridge bridge_;
  Tile whole_;  // the increments of the step
  Part current_;
  std::vector<Part> second_halves_;  // what each level has yet to hand out
  bool with_areas_ = false;
  std::uint64_t parts_done_ = 0;
};

}  // namespace mirrorflow
