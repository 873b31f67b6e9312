#pragma once

#include <mirrorflow/lib/geometry.hpp>
#include <mirrorflow/lib/lanewise.hpp>

namespace mirrorflow {

/// The geometries with h = |x|^2 / 2, whose mirror map is the projection onto the set.
class ProjectionGeometry : public Geometry {
 public:
  Lanes potential(TileIn x) const override { return squared_norm(x) / 2; }
  void to_dual(TileIn x, TileOut y) const override { y = x; }
  void dual_slope(TileIn /*x*/, TileIn direction, TileOut out) const override { out = direction; }
  bool is_projection() const override { return true; }

  Lanes distance_outside(TileIn x) const override {
    Scratch nearest(x);
    to_primal(x, nearest);
    return squared_distance(nearest, x).sqrt();
  }

  Lanes coupling(Mirrored u, Mirrored y) const override { return coupling_of(u.primal, y); }
  Lanes coupling_to(const Vector& u, const Vector& /*u_dual*/, Mirrored y) const override {
    return coupling_of(u, y);
  }

 private:
  /// |u - w|^2 / 2 + <y - w, w - u>: neither term is negative, so nothing cancels.
  template <class Point>
  static Lanes coupling_of(const Point& u, Mirrored y) {
    const auto term = [](auto dual, auto w, auto point) {
      return (w - point) * (0.5 * (w - point) + (dual - w));
    };
    return sum_components(term, y.dual, y.primal, u);
  }
};

}  // namespace mirrorflow
