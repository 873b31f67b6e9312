// A global search for the highest point of a function, over many decades of scale and of time.
#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <functional>
#include <vector>

namespace mirrorflow {

/// The coordinates of a search, in which 0 is a special place such as the optimum and 1 a typical distance
/// from it.
struct Terrain {
  std::vector<Index> parts{};  ///< the sizes of the vectors and scalars that make up a point
  Matrix directions{};  ///< unit columns worth trying for the vectors; the first and the last most of all
  std::vector<Vector> anchors{};  ///< other special places
  double nearest = 1e-6;
  double farthest = 1e6;
  double first_step = 0;  ///< times are counted in steps
  double last_step = 0;
  std::vector<double> marked_steps{};  ///< at which something may happen that its neighbours do not show
  bool whole_steps = true;
  Index brood = 32;  ///< how many points are tried at once
};

struct Summit {
  double step = 0;
  Vector point{};
  double height = -infinity;
  std::size_t anchor = 0;  ///< from 1; 0 for the origin
  double radius = 1;       ///< from the anchor, of the point that it was climbed from
};

/// The height of each row, or NaN where there is none. It may differ a little from call to call.
using Height = std::function<Lanes(double step, const Tile& points)>;

/// Scatters points, and climbs from the best of each scale and time. It tries about `broods` broods, and
/// returns the highest points first. `enough` is a height that needs no bettering.
std::vector<Summit> climb(const Terrain& terrain, const Height& height, Index broods,
                          double enough = infinity);

}  // namespace mirrorflow
