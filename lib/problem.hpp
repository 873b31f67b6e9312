#pragma once

#include <mirrorflow/lib/geometry.hpp>
#include <mirrorflow/lib/linalg/product.hpp>
#include <mirrorflow/lib/objective.hpp>

namespace mirrorflow {

struct ProblemOptions {
  std::optional<Vector> start{};       ///< by default the minimiser of h
  std::optional<double> smoothness{};  ///< L
  std::optional<Vector> optimum{};
};

/// An objective on a set, with its start, its constants and its solution.
class Problem {
 public:
  Problem(std::shared_ptr<const Objective> objective, std::shared_ptr<const Geometry> geometry,
          const ProblemOptions& options = {});

  /// The same problem in a basis where the Hessian is tridiagonal, so that a step costs O(d); or a copy,
  /// where the set or the objective does not allow that. Only noise that is the same in all directions may
  /// drive the result.
  Problem rotated() const;

  const Objective& objective() const { return *objective_; }
  const Geometry& geometry() const { return *geometry_; }
  Index dimension() const { return start_.size(); }

  /// These points are in the working basis.
  const Vector& start() const { return start_; }
  const Vector& optimum() const { return optimum_; }
  const Vector& optimum_dual() const { return optimum_dual_; }
  /// Exactly zero where no constraint binds.
  const Vector& optimum_gradient() const { return optimum_gradient_; }

  double optimal_value() const { return optimal_value_; }
  double optimality_residual() const { return residual_; }
  double smoothness() const { return smoothness_; }
  /// What L would be if none had been given.
  double computed_smoothness() const { return computed_smoothness_; }
  /// The smallest eigenvalue that the Hessian is known to have.
  double convexity() const { return curvature_.smallest; }
  /// The Hessian's largest eigenvalue over its smallest, which may be infinite.
  double condition_number() const { return curvature_.largest / curvature_.smallest; }
  /// False where L and the optimum rest on sampled points and a local search.
  bool is_certified() const { return curvature_.certain; }

  /// f(x) - f(x*). A quadratic's is computed without cancellation.
  Lanes gap(TileIn x) const;
  /// The same, and cheaper, given the gradient at x.
  Lanes gap(TileIn x, TileIn gradient) const;
  /// The gap that a relative error of this size in x leaves, near the optimum.
  double gap_resolution(double relative_error) const;
  /// For each lane, the size of the terms that cancel when f or its gradient is evaluated near x.
  Lanes value_scale(TileIn x) const;
  /// F(x*, y).
  Lanes coupling(Mirrored y) const;

  /// The axes of the working basis in columns; empty if it is the user's.
  const Matrix& basis() const { return basis_; }
  /// `out` must not overlap the input.
  void to_user_basis(TileIn working, TileOut out) const;
  Vector in_user_basis(const Vector& working) const;

 private:
  void settle_optimum(bool given, const Vector& curvatures);

  std::shared_ptr<const Objective> objective_;
  std::shared_ptr<const Geometry> geometry_;
  CurvatureBound curvature_;
  Vector start_;
  Vector optimum_;
  Vector optimum_dual_;
  Vector optimum_gradient_;
  Vector
      axis_curvatures_;  // the Hessian's diagonal: rounding follows it, not L, when columns differ in scale
  Matrix basis_;
  std::shared_ptr<const PackedMatrix> to_user_;  // its transpose
  double smoothness_ = 0;
  double computed_smoothness_ = 0;
  double optimal_value_ = 0;
  double residual_ = 0;
  double fixed_scale_ = 0;
};

}  // namespace mirrorflow
