#pragma once

#include <mirrorflow/discretize/search/climb.hpp>
#include <mirrorflow/discretize/search/placement.hpp>
#include <mirrorflow/discretize/search/subject.hpp>

namespace mirrorflow {

/// How the points of a search stand for a method's states. The origin is its state at rest at the optimum or,
/// without one, zero.
class Chart {
 public:
  explicit Chart(const Subject& subject);

  /// One whose points are whole states, or only the x0 of a problem. Neither has any steps yet.
  Terrain of_states() const;
  Terrain of_starts() const;
  /// One without parts.
  Terrain empty() const { return terrain_; }

  /// These read the first columns of the points.
  Blocks states(TileIn points) const;
  Tile starts(TileIn points) const;

  /// The state in which the method begins at each of these x0.
  Blocks begun_at(const Tile& starts) const;
  /// Whether a point is just the x of a problem without constraints, less the optimum and scaled.
  bool is_plain() const {
    return parts_.size() == 1 && parts_[0].is_point && subject_.problem()->geometry().is_whole_space();
  }
  bool knows_starts() const { return start_program_.has_value(); }

 private:
  struct Part {
    std::size_t block;
    Vector centre;
    double scale;
    bool is_point;  // of the set, so that the centre and the moves are those of its dual
  };

  void chart_problem();
  void chart_blocks();
  Tile values_of(const Part& part, TileIn points) const;
  Vector anchor_of(const Part& part, const Vector& value) const;

  const Subject& subject_;
  StateLayout layout_;
  Terrain terrain_;
  std::vector<Expression> start_formulas_;
  std::optional<Program> start_program_;
  Part start_{};
  std::vector<Part> parts_;  // the blocks on which the claim depends
  Vector signs_;             // of a plain SDE, by block
  Vector run_start_;
};

}  // namespace mirrorflow
