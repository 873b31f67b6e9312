#include <mirrorflow/discretize/prove/features.hpp>

#include <algorithm>

namespace mirrorflow::proof {
namespace {

/// Keeps the vectors that are no combination of those before them.
class Span {
 public:
  bool extends(Vec v) {
    for (const Vec& known : basis_)
      v = v - v[known.entries.back().symbol] / known.entries.back().value * known;
    if (v.is_zero()) return false;
    basis_.insert(std::ranges::upper_bound(basis_, v.entries.back().symbol, std::greater(),
                                           [](const Vec& own) { return own.entries.back().symbol; }),
                  v);
    return true;
  }

 private:
  std::vector<Vec> basis_;  // by falling last symbol
};

}  // namespace

std::vector<Expression> energy_features(const Dynamics& method, const Oracles& oracles,
                                        const std::vector<Expression>& gap_points,
                                        const std::vector<Expression>& gradient_points) {
  const Transition step =
      method.transition(method.is_continuous() ? method.grid.start : 0, 0, NoiseUse::none);
  UnknownProblem& problem = *step.problem;
  const bool has_set = method.functions.constraint != Constraint::none;
  const Expression optimum = oracles.optimum();
  std::vector<Expression> features;
  std::vector<Expression> vectors;
  for (const Block& state : method.moving_states()) {
    const Vec value = step.now->vector(state.variable);
    const bool is_dual = problem.is_euclidean()
                             ? method.is_point(state.variable) && !problem.is_feasible(value)
                             : problem.symbols.has(Symbols::Kind::dual, value);
    if (is_dual) features.push_back(oracles.coupling(state.variable));
    if (!problem.is_euclidean() && !is_dual && method.moving_states().size() == 1)
      features.push_back(oracles.coupling(oracles.dual(state.variable)));
    vectors.push_back(is_dual                           ? oracles.mirror(state.variable) - optimum
                      : method.is_point(state.variable) ? state.variable - optimum
                                                        : state.variable);
  }
  for (const Expression& point : gradient_points)
    vectors.push_back(oracles.grad(point) - (has_set ? oracles.grad(optimum) : 0));
  Span span;
  std::erase_if(vectors, [&](const Expression& v) {
    return !problem.is_euclidean() || !span.extends(step.now->vector(v));
  });
  for (const Expression& v : vectors) features.push_back(dot(v, v));
  std::vector<Vec> points;
  for (const Expression& point : gap_points) {
    if (method.functions.convexity == method.functions.smoothness ||
        std::ranges::contains(points, step.now->vector(point)))
      continue;
    points.push_back(step.now->vector(point));
    features.push_back(oracles.gap(point));
  }
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    for (std::size_t j = i + 1; j < vectors.size(); ++j) features.push_back(dot(vectors[i], vectors[j]));
  }
  return features;
}

bool certify(const Dynamics& method, FoundEnergy& found, const std::vector<double>& times) {
  found.certificates.clear();
  for (const Assertion& assertion : {found.claim.decay(method), found.claim.lower_bound(method)}) {
    Finding finding = decide(method, assertion, times);
    if (finding.certificates.empty()) return false;
    found.certificates.append_range(std::move(finding.certificates));
  }
  return true;
}

Expression combination(const std::vector<Expression>& features, const Vector& coefficients) {
  Expression sum = 0;
  for (Index j = 0; j < coefficients.size(); ++j)
    sum = coefficients[j] < 0 ? sum - -coefficients[j] * features[j] : sum + coefficients[j] * features[j];
  return sum;
}

}  // namespace mirrorflow::proof
