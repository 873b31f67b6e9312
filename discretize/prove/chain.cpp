#include <mirrorflow/discretize/prove/chain.hpp>
#include <mirrorflow/discretize/prove/fit.hpp>
#include <mirrorflow/discretize/prove/worst_case.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>

#include <algorithm>

namespace mirrorflow::proof {
namespace {

/// The value for each k from `first` on, found by halving so that the formula does not nest deeply.
Expression by_step(std::span<const double> values, Index first) {
  if (std::ranges::all_of(values, [&](double value) { return value == values[0]; })) return values[0];
  const std::size_t half = values.size() / 2;
  const Index middle = first + static_cast<Index>(half);
  return choice(is_below(step_input(), static_cast<double>(middle)), by_step(values.first(half), first),
                by_step(values.subspan(half), middle));
}

/// Its unknowns are the multiple in V_0, then the coefficients of V_1 .. V_N, and then the e_k.
class Chain {
 public:
  Chain(const Iteration& method, const Oracles& oracles, Expression measure, Index steps)
      : method_(method), measure_(std::move(measure)), steps_(steps) {
    const Expression x = method.moving_states()[0].variable;
    features_ = energy_features(method, oracles, {x}, {x});
    const bool is_euclidean = method.functions.constraint != Constraint::any_norm;
    distance_ = is_euclidean ? dot(x - oracles.optimum(), x - oracles.optimum())
                             : 2 * oracles.coupling(oracles.dual(x));
    for (Index k = 0; k < steps; ++k) times_.push_back(static_cast<double>(k));
  }

  std::optional<FoundEnergy> run() const {
    const Fit fit = requirements();
    for (const double tolerance : {2e-6, 1e-3}) {
      const Fit::Found found = fit.solve(tolerance, 1e-4);
      if (!(found.error < 1e-2)) break;
      // A long chain has little room in each step, so short numbers would only fail.
      for (const int digits : steps_ <= 12 ? std::vector{4, 7, 10, 13} : std::vector{13}) {
        if (auto energy = certified(found.coefficients, digits)) return energy;
      }
    }
    return std::nullopt;
  }

 private:
  std::optional<FoundEnergy> certified(const Vector& unknowns, int digits) const {
    Vector round = unknowns.unaryExpr([&](double value) { return rounded(value, digits); });
    // What the bound is made of only has to be large enough.
    const Vector paid = costs();
    for (Index j = 0; j < round.size(); ++j) {
      if (j == 0 || paid[j] > 0)
        round[j] = rounded_up(unknowns[j] + 1e-7 * std::abs(unknowns[j]), std::min(digits, 8));
    }
    FoundEnergy energy = claim_of(round);
    std::optional<Checked> last = bounds_measure(energy);
    if (!last || !certify(method_, energy, times_)) return std::nullopt;
    energy.certificates.push_back(std::move(*last));
    return energy;
  }

  Index count() const { return std::ssize(features_); }
  Index coefficient(Index k, Index feature) const { return 1 + (k - 1) * count() + feature; }
  Index offsets() const { return method_.noise.is_present ? steps_ : 0; }

  Vector costs() const {
    Vector costs = Vector::Zero(coefficient(steps_ + 1, 0) + offsets());
    costs[0] = std::pow(method_.functions.distance, 2);
    costs.tail(offsets()).setOnes();
    return costs;
  }

  Fit requirements() const {
    Fit fit(costs());
    for (Index k = 0; k < steps_; ++k) {
      const Transition step = method_.transition(static_cast<double>(k), k == 0 ? 1 : 0,
                                                 offsets() > 0 ? NoiseUse::in_mean : NoiseUse::none);
      Fit::Terms terms;
      if (k == 0) terms.emplace_back(0, -1 * step.now->scalar(distance_));
      if (offsets() > 0) terms.emplace_back(coefficient(steps_ + 1, 0) + k, -1 * Symbols::one());
      for (Index j = 0; j < count(); ++j) {
        const Form now = step.now->scalar(features_[j]);
        terms.emplace_back(coefficient(k + 1, j), now + step.change(features_[j]));
        if (k > 0) terms.emplace_back(coefficient(k, j), -1 * now);
      }
      fit.require(*step.problem, {}, terms);
    }
    UnknownProblem problem(method_.functions, true);
    Reader last = method_.reader(problem, method_.anywhere(problem, steps_));
    const Form measure = last.scalar(measure_);
    Fit::Terms terms;
    for (Index j = 0; j < count(); ++j)
      terms.emplace_back(coefficient(steps_, j), -1 * last.scalar(features_[j]));
    fit.require(problem, measure, terms);
    return fit;
  }

  FoundEnergy claim_of(const Vector& unknowns) const {
    Expression later = 0;
    for (Index j = 0; j < count(); ++j) {
      std::vector<double> values;
      for (Index k = 1; k <= steps_; ++k) values.push_back(unknowns[coefficient(k, j)]);
      later = later + by_step(values, 1) * features_[j];
    }
    const std::span gains(unknowns.data() + unknowns.size() - offsets(), offsets());
    return {.claim = {choice(is_below(step_input(), 1), unknowns[0] * distance_, later), 0,
                      gains.empty() ? 0 : by_step(gains, 0) / method_.grid.step_size,
                      is_below(step_input(), static_cast<double>(steps_))},
            .steps = steps_,
            .bound = costs().dot(unknowns)};
  }

  std::optional<Checked> bounds_measure(const FoundEnergy& energy) const {
    UnknownProblem problem(method_.functions, true);
    const Iteration::Moment last = method_.anywhere(problem, steps_);
    problem.symbols.label(last.states[0].vector, "x");
    const Form excess = method_.reader(problem, last).scalar(measure_ - energy.claim.energy);
    std::optional<Checked> proof = Decider().decide(excess, problem).proof;
    if (proof) {
      proof->subject = "that the last energy bounds the measure";
      proof->when = static_cast<double>(steps_);
    }
    return proof;
  }

  const Iteration& method_;
  Expression measure_;
  Index steps_;
  std::vector<double> times_;
  std::vector<Expression> features_;
  Expression distance_;
};

}  // namespace

std::optional<FoundEnergy> find_chain(const Iteration& method, const Oracles& oracles,
                                      const Expression& measure, Index steps) {
  return Chain(method, oracles, measure, steps).run();
}

}  // namespace mirrorflow::proof
