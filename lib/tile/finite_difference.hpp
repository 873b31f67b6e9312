#pragma once

#include <mirrorflow/lib/lanewise.hpp>

namespace mirrorflow {

/// The derivative of function(x, out) along `direction`, by central differences with a step for each lane.
/// `reach` is the step relative to the size of x: the default suits a smooth function, and 1 a linear one.
template <class Function>
void directional_difference(Function function, TileIn x, TileIn direction, TileOut out, double reach = 6e-6) {
  const Lanes length = squared_norm(direction).sqrt();
  const Lanes step = (length > 1e-150).select(reach * (1 + squared_norm(x).sqrt()) / length, 1.0);
  Scratch moved(x);
  Scratch behind(out);
  add_scaled(x, -step, direction, moved);
  function(moved, behind);
  add_scaled(x, step, direction, moved);
  function(moved, out);
  map_tile(out, [](auto front, auto back, auto h) { return (front - back) / (2 * h); }, out, behind, step);
}

}  // namespace mirrorflow
