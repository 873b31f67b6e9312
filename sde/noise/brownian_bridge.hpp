#pragma once

#include <mirrorflow/lib/random/keyed_normals.hpp>

#include <array>

namespace mirrorflow {

/// One step of the grid, with the increments that a bridge runs between.
struct BaseStep {
  Index number = 0;  ///< counts from 0
  double length = 0;
  TileIn increments;
};

/// Of the 2^level equal parts of a step, the one of number `position`.
struct StepPart {
  int level = 0;
  std::uint64_t position = 0;

  /// The part of a coarser level that this one lies in.
  StepPart within(int coarser) const { return {coarser, position >> (level - coarser)}; }
};

/// The increments and the space-time Lévy areas of a stretch of a path.
struct Stretch {
  TileOut increments;
  TileOut areas;
};

/// The Brownian paths of a tile inside the steps, with random access. Increments and areas are refined
/// together, so those of all levels belong to one path. They depend only on the seed, the path, the step and
/// the part, and cost a few normals for each level above that part.
class BrownianBridge {
 public:
  static constexpr int deepest_level = 62;
  /// A time that ends no part is placed to this many binary digits of its distance from the step's start.
  static constexpr int resolved_level = 20;

  /// Normals come in pairs, so with an odd number of drivers the last one's are shared by two neighbouring
  /// parts. A caller that keeps this between them makes each pair once; it has no effect on the values.
  struct Spare {
    Tile pair;
    std::array<std::uint64_t, 2> site{};
    double step_length = 0;
  };
  using Spares = std::array<Spare, 2>;

  BrownianBridge() = default;
  BrownianBridge(std::uint64_t seed, Index first_path, Index width)
      : normals_(seed, first_path, width, Purpose::bridge) {}

  void find(const BaseStep& step, StepPart part, Stretch out) const;
  /// The same with a part for each lane.
  void find(const BaseStep& step, std::span<const StepPart> parts, Stretch out) const;
  /// The first `fraction` of a part, with 0 < fraction < 1. Parts of any level up to `resolved_level` that
  /// lead to one time agree on the path there.
  void find_beginning(const BaseStep& step, StepPart part, double fraction, Stretch out) const;

  // The two moves that all of these are made of.

  void whole_areas(const BaseStep& step, TileOut areas, Spare& spare) const;
  /// Cuts `part`, whose values are `increments` and `areas`, in two. `first` may be those very tiles. The
  /// halves get areas only if `first` has columns for them, which takes twice the normals.
  void halve(const BaseStep& step, StepPart part, TileIn increments, TileIn areas, Stretch first,
             Stretch second, Spares& spares) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(normals_);
  }

 private:
  KeyedNormals normals_;
};

}  // namespace mirrorflow
