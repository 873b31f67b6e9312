#include <mirrorflow/lib/optimum/search.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

namespace mirrorflow {

namespace {

/// A small residual is no proof where the variables differ in scale: the stiffest one sets its size.
bool has_nothing_to_gain(const Search& search, const Vector& x) {
  const Vector curvatures = search.curvature.along_axes(x.size());
  const double size = curvatures.dot(x.cwiseAbs2() + 1e-6 * search.start.cwiseAbs2());
  return promised_gain(search.objective, search.geometry, x, curvatures) <=
         1e-14 * std::abs(search.objective.value_at(x)) + 1e-26 * size;
}

/// For a search that ran out of iterations. A loss that has no minimum looks the same by then.
bool is_near_enough(const Search& search, const Vector& x, double relative_residual) {
  const auto& [objective, geometry, start, curvature] = search;
  if (!objective.is_quadratic() && !(curvature.smallest > 0) && search.is_open_along(x - start)) return false;
  const double values = std::abs(objective.value_at(x)) + std::abs(objective.value_at(start));
  return relative_residual <= 1e-7 &&
         promised_gain(objective, geometry, x, curvature.along_axes(x.size())) <= 1e-12 * values;
}

}  // namespace

std::optional<Vector> first_order_minimum(const Search& search, Index iterations) {
  if (iterations == 0) return std::nullopt;
  const auto& [objective, geometry, start, curvature] = search;
  const double smoothness = curvature.largest > 0 ? curvature.largest : 1;
  const double first_residual = geometry.optimality_residual(start, objective.gradient_at(start), smoothness);
  Vector x = start;
  Vector w = x;
  Vector y = geometry.dual_of(x);
  double since_restart = 0;
  double restart_residual = first_residual;
  double residual = first_residual;
  for (Index iteration = 0; iteration < iterations; ++iteration) {
    stop_if_interrupted();
    const double theta = 2 / (since_restart++ + 2);
    Vector query = (1 - theta) * x + theta * w;
    const Vector slope = objective.gradient_at(query);
    residual = geometry.optimality_residual(query, slope, smoothness);
    if (residual <= 1e-13 * first_residual + 4 * epsilon * smoothness * query.norm() && iteration % 10 == 0 &&
        has_nothing_to_gain(search, query))
      return query;
    // Without this, separable data would be refused only after all the iterations.
    if (iteration % 100 == 99 && geometry.is_whole_space() && !objective.is_quadratic() &&
        !(curvature.smallest > 0) && objective.value_at(1e6 * x) < objective.value_at(x))
      Search::refuse_unbounded();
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
  if (iterations == most_first_order_iterations && is_near_enough(search, x, residual / first_residual))
    return x;
  return std::nullopt;
}

}  // namespace mirrorflow
