#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/linear_algebra.hpp>
#include <mirrorflow/lib/optimum.hpp>

namespace mirrorflow {

namespace {

constexpr int max_newton_steps = 300;

[[noreturn]] void refuse_unbounded() {
  refuse(
      "the objective has no minimum on this set, or is not smooth there. If it keeps falling as x grows (for "
      "logistic loss: the labels are separable), add a ridge or use a bounded geometry such as the ball");
}

/// The model's Hessian, made positive definite by the least addition to its diagonal that will do.
/// The addition only slows Newton's method: it does not move its limit.
QuadraticModel convex_model(const Objective& objective, const Vector& x, double smoothness) {
  QuadraticModel model{x, objective.gradient_at(x), objective.hessian(x)};
  const Vector scale = model.hessian.diagonal().cwiseAbs().cwiseMax(1e-12 * smoothness);
  for (double share = 1e-12; share < 1e15; share *= 10) {
    model.hessian.diagonal() += share * scale;
    if (Cholesky::of(model.hessian)) break;
  }
  return model;
}

/// Follows `propose`, shortened where it would climb, until the steps are rounding noise.
/// Nothing if `propose` gives nothing.
template <class Propose>
std::optional<Vector> descend(const Objective& objective, const Geometry& geometry, Vector x,
                              Propose propose) {
  const double start_size = x.norm();
  double previous_length = infinity;
  for (int iteration = 0; iteration < max_newton_steps; ++iteration) {
    std::optional<Vector> target = propose(x);
    if (!target) return std::nullopt;
    const double value = objective.value_at(x);
    const double length = (*target - x).norm();
    // Near the minimum values no longer tell two points apart, and a quadratic's model is exact.
    const bool trusted = objective.is_quadratic() || length <= 1e-6 * x.norm();
    for (int cuts = 0;
         !trusted && cuts < 60 && !(objective.value_at(*target) <= value + 8 * epsilon * std::abs(value));
         ++cuts) {
      target = (*target + x) / 2;
    }
    x = *target;
    if (!std::isfinite(x.squaredNorm())) break;
    const double size = std::max(x.norm(), start_size);
    if (length <= 4 * epsilon * size) return x;
    if (length > 0.9 * previous_length && length <= (objective.is_quadratic() ? 1e-3 : 1e-7) * size) return x;
    previous_length = length;
  }
  // A loss that flattens exponentially creeps toward a distant edge, with values that no longer change.
  if (geometry.primal_of(1e60 * x).norm() < 1e30 && !geometry.is_whole_space()) return x;
  refuse_unbounded();
}

/// Nothing if the gradient has a part that no step removes, as that of a linear function has.
std::optional<Vector> free_minimum(const Objective& objective, const Vector& start, double smoothness) {
  auto x = descend(objective, *euclidean(), start, [&](const Vector& at) -> std::optional<Vector> {
    const Vector step = objective.newton_step(at);
    const Vector slope = objective.gradient_at(at);
    if (objective.is_quadratic() || step.dot(slope) < 0 || slope.isZero(0)) return at + step;
    const auto factors = Cholesky::of(convex_model(objective, at, smoothness).hessian);
    return factors ? std::optional<Vector>(at - factors->solve(slope)) : std::nullopt;
  });
  if (!x) return x;
  const double scale = objective.gradient_at(start).norm() + smoothness * x->norm();
  return objective.gradient_at(*x).norm() <= 1e-10 * scale ? x : std::nullopt;
}

/// Accelerated mirror descent with restarts: for sizes past a dense Hessian, and sets without a direct
/// method.
Vector first_order_minimum(const Objective& objective, const Geometry& geometry, Vector x,
                           double smoothness) {
  const double first_residual = geometry.optimality_residual(x, objective.gradient_at(x), smoothness);
  Vector w = x;
  Vector y = geometry.dual_of(x);
  double since_restart = 0;
  double restart_residual = first_residual;
  for (int iteration = 0; iteration < 200'000; ++iteration) {
    const double theta = 2 / (since_restart++ + 2);
    const Vector query = (1 - theta) * x + theta * w;
    const Vector slope = objective.gradient_at(query);
    const double residual = geometry.optimality_residual(query, slope, smoothness);
    if (residual <= 1e-13 * first_residual + 4 * epsilon * smoothness * query.norm()) return query;
    // Without this, separable data would be refused only after all the iterations.
    if (iteration % 100 == 99 && geometry.is_whole_space() &&
        objective.value_at(1e6 * x) < objective.value_at(x))
      refuse_unbounded();
    y -= slope / (theta * smoothness);
    w = geometry.primal_of(y);
    const Vector move = theta * (w - x);
    x += move;
    // Toward a binding constraint the averaged point never turns back, and gains only like 1/k^2 between
    // restarts.
    if (slope.dot(move) > 0 || residual < restart_residual / 10) {
      restart_residual = residual;
      w = x;
      y = geometry.dual_of(x);
      since_restart = 0;
    }
  }
  if (!(geometry.optimality_residual(x, objective.gradient_at(x), smoothness) <= 1e-7 * first_residual)) {
    refuse(
        "the search for the minimum did not settle, so there may be none. Add a ridge, or give the optimum");
  }
  return x;
}

}  // namespace

Vector find_optimum(const Objective& objective, const Geometry& geometry, const Vector& start,
                    double smoothness) {
  if (objective.dimension() > max_dense_dimension)
    return first_order_minimum(objective, geometry, start, smoothness);
  // The first step lands on a quadratic's free minimum but for rounding, so it tells whether the set binds.
  if (geometry.is_whole_space() || (objective.is_quadratic() && geometry.is_projection() &&
                                    geometry.contains(start + (1 - 1e-6) * objective.newton_step(start)))) {
    const auto free = free_minimum(objective, start, smoothness);
    if (free && geometry.contains(*free)) return *free;
    if (geometry.is_whole_space()) refuse_unbounded();
  }
  std::optional<QuadraticModel> model;
  const auto found = descend(objective, geometry, start, [&](const Vector& x) {
    if (model && objective.is_quadratic()) {
      model->centre = x;
      model->gradient = objective.gradient_at(x);
    } else {
      model = convex_model(objective, x, smoothness);
    }
    return geometry.minimize(*model);
  });
  return found ? *found : first_order_minimum(objective, geometry, start, smoothness);
}

}  // namespace mirrorflow
