#pragma once

#include <mirrorflow/lib/objectives/curvature_bound.hpp>
#include <mirrorflow/lib/tile.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace mirrorflow {

/// Above this many variables a d x d matrix is formed only if the user supplied one.
inline constexpr Index max_dense_dimension = 4096;

class FiniteSum;
struct RotatedObjective;

/// A smooth function. An objective needs only the first three functions.
class Objective {
 public:
  virtual ~Objective() = default;

  virtual Index dimension() const = 0;
  virtual Lanes value(TileIn x) const = 0;
  /// `out` must not overlap x.
  virtual void gradient(TileIn x, TileOut out) const = 0;

  /// The Hessian at x times `direction`; by default from differences of the gradient.
  virtual void curvature(TileIn x, TileIn direction, TileOut out) const;
  virtual Matrix hessian(const Vector& x) const;
  /// Nothing if no bound is known; the problem then estimates one.
  virtual std::optional<CurvatureBound> curvature_bound() const { return std::nullopt; }

  /// What rounding may do to the value at x. By default, what it does to x and to the result.
  virtual Lanes value_rounding(TileIn x) const;

  /// The shortest step to the minimum of the second-order model at x, without constraints.
  virtual Vector newton_step(const Vector& x) const;

  /// Whether f is known to keep falling along some line on which only the `loose` variables change, so that
  /// it has no minimum. What f is like at x, such as where a search ended, may reveal that.
  virtual bool falls_forever(const Vector& /*x*/, const std::vector<Index>& /*loose*/) const { return false; }

  virtual bool is_quadratic() const { return false; }
  /// Whether a gradient is a matrix product, which wants wide tiles.
  virtual bool is_dense() const { return false; }
  /// Roughly the nanoseconds of a gradient on a tile, but the same on any machine.
  virtual double gradient_work(Index lanes) const;
  /// The same function in an orthonormal basis where a gradient costs O(d), if there is one worth finding.
  virtual std::optional<RotatedObjective> rotated() const;
  /// The same function in a slower form whose terms do not cancel. Null if there is none.
  virtual std::shared_ptr<const Objective> without_cancellation() const { return nullptr; }
  /// The rows behind the function, if it is a mean over data.
  virtual const FiniteSum* finite_sum() const { return nullptr; }

  double value_at(const Vector& x) const { return value(as_tile(x))[0]; }
  Vector gradient_at(const Vector& x) const;
};

struct RotatedObjective {
  Matrix axes;  ///< in columns
  std::shared_ptr<const Objective> objective;
};

class Geometry;
class LinearModel;

/// f as a mean of functions f_i, one for each row of data.
class FiniteSum {
 public:
  virtual ~FiniteSum() = default;
  virtual Index rows() const = 0;
  virtual Index stored_entries() const = 0;
  /// The mean gradient of the rows that each lane draws. `draws` are uniform in [0, 1).
  virtual void batch_gradient(TileIn x, TileIn draws, TileOut out) const = 0;
  /// The variance of each component of the gradient of one random row.
  virtual Vector gradient_variances(const Vector& x) const = 0;
  /// The largest smoothness of one f_i.
  virtual double row_smoothness(const Geometry& geometry) const = 0;
  /// Null unless each f_i is a loss of a linear prediction.
  virtual const LinearModel* linear_model() const { return nullptr; }
};

/// x'Qx/2 - b'x + constant. Refuses a Q that is not symmetric.
std::shared_ptr<const Objective> quadratic(const Matrix& q, const Vector& b, double constant = 0);

}  // namespace mirrorflow
