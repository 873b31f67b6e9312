#pragma once

#include <mirrorflow/sde/run/walker.hpp>
#include <mirrorflow/sde/time_grid.hpp>

#include <functional>
#include <memory>
#include <optional>

namespace mirrorflow {

inline constexpr int max_level = 20;
inline constexpr Index max_paths = 1'000'000'000'000;
/// Paths fall into this many independent groups, by their number, for intervals of fitted slopes.
inline constexpr Index path_groups = 32;

/// All methods of one tile at a saved time, or at an inspection.
struct Snapshot {
  std::size_t save = 0;  ///< the number of that time in its list
  std::function<Tile(std::size_t method)> position;
  const std::vector<Tile>& quantities;  ///< for each method
  const std::vector<Tile>& previous;    ///< the same at the time before; empty tiles at the first
};

/// A quantity that looks across methods or saved times.
struct DerivedQuantity {
  std::string name;
  std::function<Lanes(const Snapshot&)> compute;
};

/// What the checks of a method gather, apart from all that is saved.
struct Inspection {
  std::vector<DerivedQuantity> derived{};
  std::vector<std::string> grouped{};
};

/// A method in a run.
struct Entry {
  std::string name;
  std::shared_ptr<const Method> method;
  int level = 0;  ///< it takes 2^level substeps a step
  std::vector<DerivedQuantity> derived{};
  std::vector<std::string> grouped{};  ///< quantities that also get sums for each group of paths
  Inspection inspection{};
  bool quantiles = true;    ///< false for one that only serves the others
  bool keeps_ends = false;  ///< see MethodResults::ends
  /// The ends of a shorter run on the same paths and steps, from which this one goes on. Its saves and
  /// inspections must be later, and its method the same.
  std::shared_ptr<const std::vector<Walker>> from{};

  /// The method's own, then the derived ones. Names that start with _ serve a check, and are not written.
  std::vector<std::string> quantity_names() const;
  /// The method's own, then those that its inspection derives.
  std::vector<std::string> inspected_names() const;
};

/// What to run. Its results depend on nothing else: not on threads, and not on how the work is sliced.
struct Plan {
  std::vector<Entry> entries{};
  TimeGrid grid{};
  SavePoints saves{};
  Index paths = 1;
  std::uint64_t seed = 0;
  Index keep_paths = 0;
  bool quantiles = true;
  bool padded = true;  ///< whether the last tile is filled up with paths that nobody asked for
  std::optional<Matrix> increments{};  ///< of the single path, a row for each step
  /// Steps at which MethodResults::inspected is gathered. With any, the saves have no effect on it or on the
  /// incidents, and leave out a method's last quantities if their names start with _.
  SavePoints inspections{};
  Index first_path = 0;  ///< of a run that adds paths to another; it keeps none, and has no quantiles

  Index tile_width() const;
  Index tile_count() const { return (paths + tile_width() - 1) / tile_width(); }
  /// The quantities that an entry keeps at the saved times.
  std::vector<std::string> saved_names(const Entry& entry) const;
  /// How many tiles of one process may be begun and not yet merged.
  Index open_tiles() const;
  /// How many of the first paths an entry's quantiles come from, whatever runs beside it.
  Index sampled_paths(const Entry& entry) const;
  /// The most numbers that its statistics and kept paths hold at once, with the copies for a checkpoint.
  double result_memory() const;
  /// Refuses a plan that cannot run, or whose results would not fit in memory.
  void check() const;
};

}  // namespace mirrorflow
