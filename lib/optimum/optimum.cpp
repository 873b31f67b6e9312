#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/optimum/search.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

namespace mirrorflow {

namespace {

/// One step and its refinements. Nothing if the gradient has a part that no step removes, as that of a linear
/// function has.
std::optional<Vector> free_quadratic_minimum(const Search& search) {
  constexpr int max_refinements = 30;
  const Objective& objective = search.objective;
  // Sizes are weighted by these, so that no variable's units hide another's error.
  const Vector units = search.curvature.along_axes(search.start.size()).cwiseSqrt();
  const auto size_of = [&](const Vector& v) { return units.dot(v.cwiseAbs()); };
  Vector x = search.start;
  double previous_length = infinity;
  for (int refinement = 0; refinement < max_refinements; ++refinement) {
    stop_if_interrupted();
    const Vector step = objective.newton_step(x);
    x += step;
    const double length = size_of(step);
    if (length <= 4 * epsilon * std::max(size_of(x), size_of(search.start))) break;
    if (length > 0.9 * previous_length) break;
    previous_length = length;
  }
  // Dependent columns let a far start lead to terms so large that their rounding hides the fit.
  if (const Vector origin = Vector::Zero(x.size());
      objective.finite_sum() != nullptr && search.start != origin &&
      epsilon * size_of(x) > 1e-8 * std::sqrt(objective.value_at(origin)))
    return free_quadratic_minimum({objective, search.geometry, origin, search.curvature});
  const double residuals = objective.finite_sum() != nullptr ? std::sqrt(objective.value_at(x)) : 0;
  const Vector size = x.cwiseAbs() + 1e-4 * search.start.cwiseAbs();
  const Matrix formed = search.curvature.matrix.size() > 0 ? Matrix() : objective.hessian(x);
  const Matrix& hessian = formed.size() > 0 ? formed : search.curvature.matrix;
  const Vector own_terms = absolute_product(hessian, size);
  // The solve spreads each variable's rounding over all that have curvature.
  const Vector spread = (1e-4 * size_of(size) + residuals) * hessian.diagonal().cwiseAbs().cwiseSqrt();
  if ((objective.gradient_at(x).array().abs() <= 1e-10 * (own_terms + spread).array()).all()) return x;
  return std::nullopt;
}

/// How many gradients of wide or sparse data take about half as long as Newton's method, whose
/// factorizations need d^3 / 3 operations each.
Index gradients_worth_trying(const Objective& objective) {
  const FiniteSum* rows = objective.finite_sum();
  if (rows == nullptr) return 0;
  const Index size = objective.dimension();
  const Index factorizations = objective.is_quadratic() ? 4 : 10;
  const Index cost_of_entry = rows->stored_entries() < rows->rows() * size ? 200 : 50;
  const Index count =
      factorizations * size * size * size / (cost_of_entry * rows->stored_entries() + 500 * size);
  constexpr Index fewest_that_settle = 1000;
  return count < fewest_that_settle ? 0 : count;
}

/// Far from its minimum a loss over data is piecewise linear to rounding, or has terms so large that their
/// rounding hides the fit. Newton's method is lost there, and does better from the centre of the set.
Vector newton_start(const Search& search) {
  const auto& [objective, geometry, start, curvature] = search;
  if (objective.finite_sum() == nullptr) return start;
  Vector centre = geometry.primal_of(Vector::Zero(start.size()));
  if (centre == start) return centre;
  const double far = objective.is_quadratic()
                         ? 1e-6 * curvature.along_axes(start.size()).dot(start.cwiseAbs2())
                         : objective.value_at(start) / 10;
  return far > objective.value_at(centre) ? centre : start;
}

std::optional<Vector> dense_minimum(const Search& search) {
  const auto& [objective, geometry, start, curvature] = search;
  if (auto found = first_order_minimum(search, gradients_worth_trying(objective))) return found;
  // The first step lands on a quadratic's free minimum but for rounding, so it tells whether the set binds.
  if (objective.is_quadratic() &&
      (geometry.is_whole_space() ||
       (geometry.is_projection() && geometry.contains(start + (1 - 1e-6) * objective.newton_step(start))))) {
    auto free = free_quadratic_minimum(search);
    if (free && geometry.contains(*free)) return free;
    if (geometry.is_whole_space())
      objective.finite_sum() != nullptr ? search.refuse_unsettled() : Search::refuse_unbounded();
  }
  return newton_minimum({objective, geometry, newton_start(search), curvature});
}

/// The variables that are off their bounds, and have none on at least one side.
std::vector<Index> loose_variables(const Geometry& geometry, const Vector& x) {
  const Vector upper = geometry.primal_of(Vector::Constant(x.size(), 1e60));
  const Vector lower = geometry.primal_of(Vector::Constant(x.size(), -1e60));
  std::vector<Index> loose;
  for (Index j = 0; j < x.size(); ++j) {
    if (upper[j] - lower[j] > 1e50 && lower[j] < x[j] && x[j] < upper[j]) loose.push_back(j);
  }
  return loose;
}

}  // namespace

bool Search::is_open_along(const Vector& direction) const {
  return geometry.primal_of(1e60 * direction.normalized()).norm() > 1e57;
}

void Search::refuse_unbounded() {
  throw NoMinimum(
      "the objective has no minimum on this set: it keeps falling as x grows (for logistic loss: the labels "
      "are separable, in all rows or in some; add a ridge). A bounded geometry such as the ball has one");
}

void Search::refuse_unsettled() const {
  if (objective.finite_sum() != nullptr) {
    throw NoMinimum(
        "the search for the minimum did not settle. If the columns differ in scale or offset, set "
        "problem.standardize = true; if they are nearly dependent, or the labels separable, add a ridge");
  }
  throw NoMinimum(
      "the search for the minimum did not settle: the objective has no minimum on this set, is not smooth "
      "there, or is too badly conditioned. Use a bounded geometry such as the ball, start from an x0 nearer "
      "the minimum, or give the optimum");
}

Vector find_optimum(const Objective& objective, const Geometry& geometry, const Vector& start,
                    const CurvatureBound& curvature) {
  if (!curvature.certain && is_lowest_kink(objective, start)) return start;
  const Search search{objective, geometry, start, curvature};
  const auto check_attained = [&](const Vector& x) {
    if (objective.falls_forever(x, loose_variables(geometry, x))) Search::refuse_unbounded();
  };
  if (geometry.is_whole_space()) check_attained(Vector::Zero(start.size()));
  auto found = objective.dimension() <= max_dense_dimension ? dense_minimum(search) : std::nullopt;
  if (!found) found = first_order_minimum(search, most_first_order_iterations);
  if (!found) search.refuse_unsettled();
  check_attained(*found);
  return *found;
}

double promised_gain(const Objective& objective, const Geometry& geometry, const Vector& x,
                     const Vector& curvatures) {
  const Vector slope = objective.gradient_at(x);
  Vector pull = slope;
  geometry.drop_idle_part(as_tile(x), into(pull));
  const Vector step = geometry.primal_of(geometry.dual_of(x) - pull.cwiseQuotient(curvatures)) - x;
  const double gain = -slope.dot(step);
  if (!(gain > 0)) return 0;
  Vector bend(x.size());
  objective.curvature(as_tile(x), as_tile(step), into(bend));
  return gain * gain / (2 * std::max(gain, bend.dot(step)));
}

bool is_lowest_kink(const Objective& objective, const Vector& x) {
  const Vector unequal = Vector::LinSpaced(x.size(), 1, 2);
  const Vector offset = 1e-13 * unequal.cwiseProduct(x.cwiseAbs().cwiseMax(1e-100));
  const Vector ahead = objective.gradient_at(x + offset);
  return ahead.dot(offset) >= 0 &&
         (ahead + objective.gradient_at(x - offset)).norm() < 1e-9 * objective.gradient_at(x).norm();
}

std::optional<Vector> level_subgradient(const Objective& objective, const Geometry& geometry, const Vector& x,
                                        const Vector& start, double curvature) {
  const double size = x.norm() + start.norm();
  const double reach = 1e-9 * (size > 0 ? size : 1);
  Vector mean = objective.gradient_at(x);
  const double level = 1e-3 * geometry.optimality_residual(x, mean, curvature);
  // Gilbert's algorithm: the gradient just downhill is mixed in, in the share that leaves the least slope.
  for (int round = 0; round < 10'000 && mean.allFinite(); ++round) {
    if (geometry.optimality_residual(x, mean, curvature) <= level) return mean;
    const Vector downhill = geometry.primal_of(geometry.dual_of(x) - reach / mean.norm() * mean) - x;
    const Vector change = objective.gradient_at(x + downhill) - mean;
    const double share = mean.norm() / reach * change.dot(downhill) / change.squaredNorm();
    if (!(share > 0)) break;
    mean += std::min(share, 1.0) * change;
  }
  return std::nullopt;
}

}  // namespace mirrorflow
