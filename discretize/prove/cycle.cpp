#include <mirrorflow/discretize/prove/cycle.hpp>
#include <mirrorflow/lib/gram/semidefinite.hpp>

#include <algorithm>
#include <numeric>

namespace mirrorflow::proof {
namespace {

/// Makes vectors zero by writing some symbols in terms of the others.
class Elimination {
 public:
  void make_zero(const Vec& v) {
    const Vec left = (*this)(v);
    if (left.is_zero()) return;
    const gram::Coefficient pivot =
        std::ranges::max(left.entries, {}, [](const auto& entry) { return std::abs(entry.value); });
    zeros_.emplace_back(pivot.symbol, (1 / pivot.value) * left);
  }

  Vec operator()(Vec v) const {
    for (const auto& [symbol, zero] : zeros_) v = v - v[symbol] * zero;
    return v;
  }

  Form operator()(const Form& form) const {
    Form result;
    for (const auto& [weight, left, right] : form.products)
      result += weight * gram::dot((*this)(left), (*this)(right));
    return result;
  }

  /// Of all the symbols, from that of those that are left.
  gram::GramMatrix whole(const gram::GramMatrix& gram, Index count) const {
    gram::GramMatrix all{{}, {Matrix(count, count)}};
    for (Index i = 0; i < count; ++i) {
      all.places.push_back({0, i});
      for (Index j = 0; j < count; ++j)
        all.blocks[0](i, j) = (*this)(gram::dot(Vec::unit(i), Vec::unit(j))).at(gram);
    }
    return all;
  }

 private:
  std::vector<std::pair<Index, Vec>> zeros_;
};

}  // namespace

std::optional<Cycle> find_cycle(const Iteration& method, Index period) {
  UnknownProblem problem(method.functions, false);
  Iteration::Moment moment = method.anywhere(problem, 0);
  const Iteration::Moment first = moment;
  std::vector<Vec> points;
  while (moment.steps < period) {
    points.push_back(moment.states[0].vector);
    method.advance(problem, moment, NoiseUse::none);
  }
  if (problem.reads_origin() || problem.samples().size() > 3 * longest_period) return std::nullopt;
  Elimination closed;
  for (std::size_t i = 0; i < first.states.size(); ++i)
    closed.make_zero(moment.states[i].vector - first.states[i].vector);

  // The number 1 serves as the margin by which every premise holds.
  const double bend = method.functions.smoothness - method.functions.convexity;
  gram::SemidefiniteProgram program{Symbols::one(), {}, std::vector<double>(problem.symbols.count(), 1)};
  for (const Premise& premise : problem.premises({}))
    program.conditions.push_back({closed(premise.form()) + bend * Symbols::one()});
  Form spread;
  for (const UnknownProblem::Sample& sample : problem.samples())
    spread += closed(square(sample.point - UnknownProblem::optimum()));
  program.conditions.push_back({spread, static_cast<double>(period)});
  const gram::Solution solution = gram::solve(program);
  if (!(solution.error < 1e-7 && solution.value > 1e-6)) return std::nullopt;

  const Coordinates at(problem, closed.whole(solution.gram, problem.symbols.count()), 1e-6);
  Cycle cycle{at.witness(points[0]), {}};
  for (const Vec& point : points) cycle.points.push_back(at(point));
  return cycle;
}

}  // namespace mirrorflow::proof
