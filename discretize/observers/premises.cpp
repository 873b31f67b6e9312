#include <mirrorflow/discretize/observers/premises.hpp>
#include <mirrorflow/lib/lanewise.hpp>

namespace mirrorflow {
namespace {

constexpr double term_precision = 256 * epsilon;

struct Probe {
  Probe(const Problem& problem, Tile at)
      : point(std::move(at)),
        gradient(point),
        value(problem.is_solved() ? problem.gap(point) : problem.value(point)) {
    problem.objective().gradient(point, gradient);
  }

  Tile point;
  Tile gradient;
  Lanes value;
};

/// An L-smooth convex function has |grad f(u) - grad f(v)|^2 <= 2 L D_f(u, v), from which proofs take all
/// that they know of L. Near the optimum values drown in rounding long before gradients do, so the sum of
/// that and its mirror image is tested too.
Lanes fail_between(const Premises& premises, const Probe& u, const Probe& v) {
  const Problem& problem = *premises.problem;
  const Geometry& geometry = problem.geometry();
  const Tile move = u.point - v.point;
  const Tile turn = u.gradient - v.gradient;
  const Lanes rise = dot(v.gradient, move);
  const Lanes divergence = u.value - v.value - rise;
  const Lanes both_ways = dot(turn, move);
  const Lanes length = squared_norm(move).sqrt();
  const Lanes rounding =
      premises.resolution->gap + term_precision * (u.value.abs() + v.value.abs() + rise.abs());
  const Lanes slope_rounding =
      length * (premises.resolution->gradient +
                term_precision *
                    (squared_norm(u.gradient).sqrt() + squared_norm(v.gradient).sqrt() +
                     (problem.has_smoothness() ? problem.smoothness() : 0) * squared_norm(u.point).sqrt()));
  const double kept = 1 - premises.slack;
  Lanes failed = Lanes::Zero(move.rows());
  if (premises.smoothness) {
    const Lanes least = kept * geometry.dual_norm_squared(turn) / problem.smoothness();
    const Lanes is_convex = (divergence > -rounding && both_ways > -slope_rounding).cast<double>();
    if (problem.is_solved())
      failed += is_convex *
                (least / 2 > divergence + rounding || least > both_ways + slope_rounding).cast<double>();
    // What is left of it without convexity.
    const Lanes most = problem.smoothness() * length.square();
    if (geometry.is_projection())
      failed +=
          (least > most + slope_rounding || kept * divergence.abs() > most / 2 + rounding).cast<double>();
  }
  if (premises.mu > 0) {
    Tile u_dual = move;
    Tile v_dual = move;
    geometry.to_dual(u.point, u_dual);
    geometry.to_dual(v.point, v_dual);
    const double mu = kept * premises.mu;
    failed += (mu * geometry.coupling({u.point, u_dual}, {v.point, v_dual}) > divergence + rounding ||
               mu * dot(Tile(u_dual - v_dual), move) > both_ways + slope_rounding)
                  .cast<double>();
  }
  return failed;
}

}  // namespace

Lanes Premises::fail(std::vector<Tile> points) const {
  const Index width = points.front().rows();
  Lanes failed = Lanes::Zero(width);
  if (!are_any()) return failed;
  if (problem->is_solved()) points.push_back(repeated(problem->optimum(), width));
  std::vector<Probe> probes;
  probes.reserve(points.size());
  for (Tile& point : points) probes.emplace_back(*problem, std::move(point));
  for (const Probe& u : probes) {
    for (const Probe& v : probes) {
      if (&u != &v) failed += fail_between(*this, u, v);
    }
  }
  return failed.min(1);
}

}  // namespace mirrorflow
