#pragma once

#include <mirrorflow/lib/geometry.hpp>
#include <mirrorflow/lib/linalg/product.hpp>
#include <mirrorflow/lib/objective.hpp>

#include <string>

namespace mirrorflow {

struct ProblemOptions {
  std::optional<Vector> start{};       ///< by default the minimiser of h
  std::optional<double> smoothness{};  ///< L
  std::optional<Vector> optimum{};     ///< a local search from there may improve it
};

/// An objective on a set, with its start and, as far as they can be found, its L and its solution.
/// What needs one that is missing refuses, with the cause and the remedy.
class Problem {
 public:
  Problem(std::shared_ptr<const Objective> objective, std::shared_ptr<const Geometry> geometry,
          const ProblemOptions& options = {});

  /// The same problem in a basis where the Hessian is tridiagonal, so that a step costs O(d); or a copy,
  /// where the set or the objective does not allow that. Only noise that is the same in all directions may
  /// drive the result.
  Problem rotated() const;

  /// The same problem with other constants and, unless it is null, another description of its geometry. It is
  /// for reading formulas as they would read on another problem, so nothing is checked.
  Problem assuming(std::optional<double> smoothness, std::optional<double> convexity,
                   std::shared_ptr<const Geometry> geometry) const;

  const Objective& objective() const { return *objective_; }
  const Geometry& geometry() const { return *geometry_; }
  const std::shared_ptr<const Geometry>& shared_geometry() const { return geometry_; }
  Index dimension() const { return start_.size(); }

  /// Whether x* is known: it was given, or a search found it and met no sign that f is not convex.
  bool is_solved() const { return why_unsolved_.empty(); }
  /// The cause and the remedy; empty if it is solved.
  const std::string& why_unsolved() const { return why_unsolved_; }
  /// Refuses unless it is solved, and says `who` asks.
  void need_optimum(std::string_view who) const;
  /// Of a problem that is unsolved because f is not convex: a copy that takes the local minimum which the
  /// search found for x*. That will do for a scale, but its gaps may be negative.
  std::optional<Problem> about_local_minimum() const;

  /// These points are in the working basis.
  const Vector& start() const { return start_; }
  const Vector& optimum() const { return solved().optimum_; }
  const Vector& optimum_dual() const { return solved().optimum_dual_; }
  /// Exactly zero where no constraint binds.
  const Vector& optimum_gradient() const { return solved().optimum_gradient_; }

  double optimal_value() const { return solved().optimal_value_; }
  double optimality_residual() const { return solved().residual_; }

  bool has_smoothness() const { return smoothness_ > 0 && smoothness_ < infinity; }
  /// The cause and the remedy; empty if there is an L.
  std::string why_no_smoothness() const;
  double smoothness() const {
    if (!has_smoothness()) refuse_smoothness();
    return smoothness_;
  }
  /// What L would be if none had been given; zero if no curvature was found.
  double computed_smoothness() const { return computed_smoothness_; }
  /// The smallest eigenvalue that the Hessian is known to have.
  double convexity() const { return curvature_.smallest; }
  /// The Hessian's largest eigenvalue over its smallest, which may be infinite.
  double condition_number() const { return curvature_.largest / curvature_.smallest; }
  /// False where L and the optimum rest on sampled points and a local search, or on the user's word.
  bool is_certified() const { return curvature_.certain && !(is_solved() && convexity() < 0); }

  /// f(x), solved or not.
  Lanes value(TileIn x) const;
  /// f(x) - f(x*). A quadratic's is computed without cancellation.
  Lanes gap(TileIn x) const;
  /// The same, and cheaper, given the gradient at x.
  Lanes gap(TileIn x, TileIn gradient) const;
  /// The gap that a relative error of this size in x leaves, near the optimum.
  double gap_resolution(double relative_error) const;
  /// For each lane, the size of the terms that cancel when f or its gradient is evaluated near x. It needs no
  /// x*.
  Lanes value_scale(TileIn x) const;
  /// F(x*, y).
  Lanes coupling(Mirrored y) const;

  /// The axes of the working basis in columns; empty if it is the user's.
  const Matrix& basis() const { return basis_; }
  /// `out` must not overlap the input.
  void to_user_basis(TileIn working, TileOut out) const;
  Vector in_user_basis(const Vector& working) const;

 private:
  const Problem& solved() const {
    if (!is_solved()) refuse_unsolved();
    return *this;
  }
  [[noreturn]] void refuse_unsolved() const;
  [[noreturn]] void refuse_smoothness() const;

  void search_optimum();
  void check_convexity(bool given);
  void settle_optimum(bool given, const Vector& curvatures);
  void check_given_optimum(const Vector& curvatures);
  bool improve_optimum(const Vector& curvatures);
  double curvature_scale() const;

  std::shared_ptr<const Objective> objective_;
  std::shared_ptr<const Geometry> geometry_;
  CurvatureBound curvature_;
  Vector start_;
  std::string why_unsolved_;
  bool has_minimum_ = true;  // if only a local one
  Vector optimum_;           // without a minimum, the start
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
