#include <mirrorflow/discretize/verify/resolution.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/random/random.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

struct Roughness {
  double noise;  ///< the scatter of the values
  double range;

  /// Rounding in proportion to the values stays far below this, and so does a smooth bend.
  bool is_smooth() const { return noise < 1e-6 * range; }
};

/// Of f on a short stretch at x* + offset. Fourth differences remove a smooth function and leave its rounding
/// (as in Moré and Wild's ECnoise); a middle one of them also passes over a kink.
Roughness roughness_at(const Problem& problem, const Vector& offset) {
  constexpr Index points = 24;
  constexpr double spacing = 0.7071e-5;
  Tile x(points, offset.size());
  for (Index k = 0; k < points; ++k)
    x.row(k) = problem.optimum() + (1 - spacing * static_cast<double>(k)) * offset;
  const Lanes values = problem.objective().value(x);
  if (!values.allFinite()) return {0, 0};
  Lanes differences = values;
  for (Index left = points - 1; left >= points - 4; --left)
    differences = (differences.tail(left) - differences.head(left)).eval();
  differences = differences.abs();
  std::sort(differences.begin(), differences.end());
  return {differences[differences.size() * 2 / 3] / 8, values.maxCoeff() - values.minCoeff()};
}

/// What terms that cancel inside f, as in exp(x) - 1 - x, leave in its value near the optimum.
double hidden_rounding(const Problem& problem) {
  constexpr int rungs = 20;
  const Vector way = problem.start() - problem.optimum();
  // Between the start and the optimum some variables may stand still, so a random direction is tried too.
  Vector other(way.size());
  RandomStreams(0, 0, 1, Purpose::probing).normals(into(other));
  other *= (way.isZero(0) ? 1 : way.norm()) / other.norm();
  double noise = 0;
  for (Vector offset : {way, other}) {
    for (int rung = 0; rung < rungs && roughness_at(problem, offset).range == 0; ++rung) offset *= 4;
    for (int rung = 0; rung < rungs; ++rung, offset /= 4) {
      const Roughness found = roughness_at(problem, offset);
      if (!found.is_smooth()) noise = std::max(noise, found.noise);
    }
  }
  return noise;
}

/// Zero, but with this error once the margin is applied.
Expression uncertain_zero(double error, Index components) {
  const auto zero = [](std::span<const TileIn>, TileOut out) { out.setZero(); };
  return Expression::call(std::make_shared<TileFunction>(TileFunction{
                              "zero", components, zero, {}, error / (rounding_margin * epsilon)}),
                          {});
}

/// Without x* nothing is known of f but what it is like at x. L, which may come from far away, is no guide.
Lanes local_error(const Objective& objective, TileIn x, bool is_value) {
  if (is_value) return rounding_margin * objective.value_rounding(x);
  Tile bend(x.rows(), x.cols());
  objective.curvature(x, x, bend);
  return 4 * epsilon * bend.abs().rowwise().sum();
}

/// Zero, but with the error that the terms of a value or a gradient leave at this point.
Expression cancelling_terms(const Expression& call, const Resolution& resolution) {
  const auto error = [resolution, is_value = call->components == 0](std::span<const TileIn> in, TileOut out) {
    const Problem& problem = resolution.unsolved != nullptr ? *resolution.unsolved : *resolution.quadratic;
    if (!problem.objective().is_quadratic()) {
      out = local_error(problem.objective(), in[0], is_value);
    } else if (!is_value) {
      out = 4 * epsilon *
            ((problem.has_smoothness() ? problem.smoothness() : 0) * problem.value_scale(in[0])).sqrt();
    } else {
      out = resolution.unsolved != nullptr ? Lanes(rounding_margin * epsilon * problem.value_scale(in[0]))
                                           : resolution.distant_gap_error(in[0]);
    }
  };
  return uncertain_zero(1, call->components) *
         Expression::call(std::make_shared<TileFunction>(TileFunction{"error", 0, error, {}}),
                          call->arguments);
}

/// The same part, with the resolution's errors attached to its vectors, gaps and gradients.
Expression blurred(const Expression& part, std::vector<Expression> in, const Resolution& resolution) {
  // A weight such as exp(t) magnifies what underflow took from the term that it multiplies.
  if (part->op == Op::multiply && in[0]->uniform != in[1]->uniform) {
    Expression& term = in[in[0]->uniform ? 1 : 0];
    if (in[in[0]->uniform ? 0 : 1]->op != Op::constant)
      term = term + uncertain_zero(underflow_level, term->components);
  }
  Expression result = rebuilt(part, in);
  double error = part->op == Op::variable && part->components > 0 ? resolution.point : 0;
  if (part.is(Oracle::gap) || part.is(Oracle::objective) || part.is(Oracle::gradient)) {
    error = part.is(Oracle::gradient) ? resolution.gradient : resolution.gap;
    if (resolution.quadratic != nullptr || resolution.unsolved != nullptr)
      result = result + cancelling_terms(part, resolution);
  }
  return error > 0 ? result + uncertain_zero(error, part->components) : result;
}

}  // namespace

Resolution::Resolution(const Problem& problem) {
  const Objective& objective = problem.objective();
  if (!problem.is_solved()) {
    if (const auto local = problem.about_local_minimum()) *this = Resolution(*local);
    // Terms may cancel unseen inside f. They are taken to be of size 1 at most.
    gap += rounding_margin * epsilon * std::min(1.0, std::abs(objective.value_at(problem.start())));
    gradient += rounding_margin * epsilon * std::min(1.0, objective.gradient_at(problem.start()).norm());
    quadratic = nullptr;
    unsolved = &problem;
    return;
  }
  const double smoothness = problem.has_smoothness() ? problem.smoothness() : 0;
  // The losses of rows of data are sums of positive terms, and a quadratic's gap avoids its values.
  const double noise =
      objective.is_quadratic() || objective.finite_sum() != nullptr ? 0 : hidden_rounding(problem);
  gap += rounding_margin * noise + problem.gap_resolution(16 * epsilon);
  gradient = rounding_margin * std::sqrt(smoothness * noise * epsilon);
  if (objective.is_quadratic()) {
    quadratic = &problem;
    slope = 4 * (objective.gradient_at(problem.optimum()) - problem.optimum_gradient()).norm();
  }
  if (smoothness > 0) point = (gradient + 4 * problem.optimality_residual()) / smoothness;
}

Lanes Resolution::distant_gap_error(TileIn x) const {
  if (quadratic == nullptr) return Lanes::Zero(x.rows());
  // The gap is x - x* times terms of the size of Q x and Q x*, each weighted by the curvature along its axis.
  // value_scale() has those weights, and magnifying x - x* drowns its fixed part.
  constexpr double magnified = 0x1p100;
  Scratch offset(x);
  map_tile(offset, [](auto v, auto best) { return magnified * (v - best); }, x, quadratic->optimum());
  return finite_or_zero((rounding_margin * epsilon / magnified) * quadratic->value_scale(offset).sqrt() *
                        quadratic->value_scale(x).sqrt());
}

Expression Resolution::error_of(const Expression& formula) const {
  Rewriter blur(
      [this](const Expression& part, const std::vector<Expression>& in) { return blurred(part, in, *this); });
  return rounding_margin * rounding_error(blur(formula)) + underflow_level;
}

Lanes finite_or_zero(Lanes error) {
  map_elements(error, [](auto value) { return value < infinity ? value : decltype(value){}; }, TileIn(error));
  return error;
}

}  // namespace mirrorflow
