#pragma once

#include <mirrorflow/lib/formula/expression.hpp>
#include <mirrorflow/lib/objectives/curvature_bound.hpp>
#include <mirrorflow/lib/tile.hpp>

#include <memory>
#include <optional>
#include <string>

namespace mirrorflow {

/// A point of the set with a dual point that maps to it.
struct Mirrored {
  TileIn primal;
  TileIn dual;
};

/// gradient'(z - centre) + (z - centre)' hessian (z - centre) / 2.
struct QuadraticModel {
  Vector centre;
  Vector gradient;
  Matrix hessian;
};

/// A convex set with a potential h that is 1-strongly convex on it.
/// A geometry needs only the first four functions; the rest have defaults that suit the 2-norm.
class Geometry {
 public:
  virtual ~Geometry() = default;

  virtual std::string name() const = 0;
  /// h(x).
  virtual Lanes potential(TileIn x) const = 0;
  /// The gradient of h.
  virtual void to_dual(TileIn x, TileOut y) const = 0;
  /// The gradient of h*, which maps any dual point into the set.
  virtual void to_primal(TileIn y, TileOut w) const = 0;

  /// The same as a formula, if it has a simple one. A step can then be compiled as a whole.
  virtual std::optional<Expression> primal_formula(const Expression& /*y*/) const { return std::nullopt; }

  /// The Fenchel coupling F(u, y) = h(u) + h*(y) - <y, u> of u.primal and y.dual.
  /// With y.dual the gradient of h at p, it is the Bregman divergence D_h(u, p).
  virtual Lanes coupling(Mirrored u, Mirrored y) const;
  /// The same, with one u for all lanes.
  virtual Lanes coupling_to(const Vector& u, const Vector& u_dual, Mirrored y) const;
  virtual Lanes dual_norm_squared(TileIn gradient) const;

  /// The Hessian of h* at y, times `direction`.
  virtual void primal_slope(Mirrored y, TileIn direction, TileOut out) const;
  /// The Hessian of h at x, times `direction`.
  virtual void dual_slope(TileIn x, TileIn direction, TileOut out) const;
  /// The trace of the Hessian of h* at y, with each diagonal entry weighted by a variance.
  virtual Lanes noise_trace(Mirrored y, const Vector& variances) const;

  /// Whether points can underflow, so that their duals must be kept beside them.
  virtual bool keeps_duals() const { return false; }
  /// Whether x has, so that to_dual(x) would be wrong.
  virtual bool has_underflow(TileIn /*x*/) const { return false; }
  /// to_dual of mixed = (1 - theta) x + theta w, from the duals of x and w where it has underflowed. x.dual
  /// is read only where x has too. `out` may be x.dual.
  virtual void dual_of_mix(TileIn mixed, double theta, Mirrored x, Mirrored w, TileOut out) const;
  /// out = to_primal(to_dual(x) - length gradient) by a short cut, and without underflow. False, with `out`
  /// untouched, if there is none.
  virtual bool descend(TileIn /*x*/, TileIn /*gradient*/, double /*length*/, TileOut /*out*/) const {
    return false;
  }
  /// The gradient of h at to_primal(y): y less what the mirror map discards. `out` may be y.dual.
  virtual void canonical_dual(Mirrored y, TileOut out) const { to_dual(y.primal, out); }

  /// Takes from a change of the dual the part that never moves any point, as weighted at w.
  virtual void drop_idle_part(TileIn /*w*/, TileOut /*change*/) const {}

  /// The smoothness L, in this geometry's norm, of an objective with this curvature.
  virtual double smoothness(const CurvatureBound& curvature) const { return curvature.largest; }
  /// The size of noise whose components have these variances.
  virtual double noise_size(const Vector& variances) const { return std::sqrt(variances.sum()); }

  /// Refuses a start that is not a point of the set where h is differentiable.
  virtual void check_start(const Vector& x) const;
  virtual bool contains(const Vector& x) const;
  /// For each lane, about how far x is from the set.
  virtual Lanes distance_outside(TileIn x) const;

  /// The minimiser over the set of a strictly convex model centred in the set, if there is a direct method.
  virtual std::optional<Vector> minimize(const QuadraticModel& /*model*/) const { return std::nullopt; }
  /// Zero exactly at a minimiser, and in the units of the gradient.
  virtual double optimality_residual(const Vector& x, const Vector& gradient, double smoothness) const;

  /// Whether h is |x|^2 / 2, so that to_primal is the nearest point of the set.
  virtual bool is_projection() const { return false; }
  /// Whether dual_norm_squared() ignores the order of the components, and how many of them are zero if one
  /// is.
  virtual bool has_symmetric_norm() const { return is_projection(); }
  /// Whether to_primal gives a lane the same bytes in a tile of its own.
  virtual bool keeps_lanes_apart() const { return false; }
  virtual bool is_rotation_invariant() const { return false; }
  virtual bool is_whole_space() const { return false; }

  Vector primal_of(const Vector& y) const;
  Vector dual_of(const Vector& x) const;
};

std::shared_ptr<const Geometry> euclidean();
std::shared_ptr<const Geometry> ball(double radius);
/// A bound may be infinite.
std::shared_ptr<const Geometry> box(Vector lower, Vector upper);
std::shared_ptr<const Geometry> simplex();
/// The convex hull of the rows.
std::shared_ptr<const Geometry> hull(const Matrix& vertices);

}  // namespace mirrorflow
