#pragma once

#include "../support.hpp"
#include <mirrorflow/sde/ensemble.hpp>
#include <mirrorflow/sde/flow_defaults.hpp>

namespace mirrorflow::testing {

inline std::vector<std::shared_ptr<const Geometry>> all_geometries(Index d) {
  return {euclidean(), ball(0.7), box(Vector::Constant(d, -0.3), Vector::Constant(d, 0.4)), simplex()};
}

inline Problem random_quadratic(std::shared_ptr<const Geometry> geometry, Index d, std::uint64_t seed) {
  const Matrix root = normal_tile(d + 3, d, seed);
  return {quadratic(root.transpose() * root, normal_tile(d, 1, seed + 1000).matrix()), std::move(geometry)};
}

inline Plan short_plan(std::vector<Entry> entries, const TimeGrid& grid, Index paths = 5) {
  return {.entries = std::move(entries),
          .grid = grid,
          .saves = saves_every(grid, 10),
          .paths = paths,
          .keep_paths = paths};
}

}  // namespace mirrorflow::testing
