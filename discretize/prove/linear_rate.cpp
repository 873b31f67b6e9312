#include <mirrorflow/discretize/prove/fit.hpp>
#include <mirrorflow/discretize/prove/linear_rate.hpp>
#include <mirrorflow/discretize/prove/maximum.hpp>
#include <mirrorflow/discretize/prove/worst_case.hpp>

#include <algorithm>
#include <numeric>

namespace mirrorflow::proof {
namespace {

constexpr std::size_t most_features = 60;

/// The energies that some features span. `decay` is the share of V that is lost in a step, or in unit time.
class Family {
 public:
  struct Member {
    Vector coefficients;
    double margin = -infinity;
  };

  Family(const Dynamics& method, std::vector<Expression> features)
      : features(std::move(features)),
        step_(method.transition(method.is_continuous() ? method.grid.start : 0, 0, NoiseUse::none)),
        state_(method.transition(method.is_continuous() ? method.grid.start : 0, 0, NoiseUse::none)) {
    for (const Expression& feature : this->features) {
      changes_.push_back(step_.change(feature).collected());
      values_.push_back(step_.now->scalar(feature).collected());
      levels_.push_back(state_.now->scalar(feature).collected());
    }
    step_size_ = size_of_states(method, step_);
    state_size_ = size_of_states(method, state_);
    // Each V is scaled to 1 at one example well inside the class.
    UnknownProblem problem = *state_.problem;
    const std::vector<double> sizes = problem.symbols.sizes();
    const std::vector<Premise> premises = problem.premises({});
    const gram::GramMatrix inside =
        maximise({{}, {{total_square(sizes), 1, true}}, sizes, 1e-6}, premises, likely(premises))
            .solution.gram;
    for (const Form& level : levels_) at_example_.push_back(level.at(inside));
  }

  std::vector<Expression> features;

  /// The V, of the first feature and these others, that is positive and decays by the widest margin.
  Member best(double decay, const std::vector<Index>& others) const {
    const Index count = std::ssize(others);
    Fit fit(-Vector::Unit(count + 1, count));
    const auto require = [&](UnknownProblem problem, const Form& size,
                             const std::function<Form(Index)>& form_of) {
      const Form first = (1 / at_example_[0]) * form_of(0);
      Fit::Terms terms{{count, size}};
      for (Index j = 0; j < count; ++j)
        terms.emplace_back(j, form_of(others[j]) - at_example_[others[j]] * first);
      // Nothing else keeps the gradient at x* finite.
      const Form tilt =
          1e-10 * std::pow(problem.functions().smoothness, -2) * square(problem.optimum_gradient());
      fit.require(problem, first - tilt, terms);
    };
    require(*step_.problem, step_size_, [&](Index j) { return changes_[j] + decay * values_[j]; });
    require(*state_.problem, state_size_, [&](Index j) { return -1 * levels_[j]; });
    const Fit::Found found = fit.solve(1e-12, 1);
    Member member{Vector::Zero(std::ssize(features)), -found.cost};
    member.coefficients[0] = 1 / at_example_[0];
    for (Index j = 0; j < count; ++j) {
      member.coefficients[others[j]] = found.coefficients[j];
      member.coefficients[0] -= found.coefficients[j] * at_example_[others[j]] / at_example_[0];
    }
    if (!(found.error < 1e-3)) member.margin = -infinity;
    return member;
  }

  std::vector<Index> all() const {
    std::vector<Index> others(features.size() - 1);
    std::ranges::iota(others, 1);
    return others;
  }

  /// Without each feature that costs little of the margin, the later first.
  Member sparsest(double decay) const {
    std::vector<Index> others = all();
    Member kept = best(decay, others);
    const double enough = kept.margin / 30;
    for (Index j = std::ssize(others); j >= 1 && enough > 0; --j) {
      std::vector<Index> fewer = others;
      std::erase(fewer, j);
      if (Member other = best(decay, fewer); other.margin > enough) {
        kept = std::move(other);
        others = std::move(fewer);
      }
    }
    return kept;
  }

 private:
  static Form size_of_states(const Dynamics& method, const Transition& step) {
    Form size;
    for (const Block& state : method.moving_states()) {
      const Vec offset = step.now->vector(state.variable) -
                         (method.is_point(state.variable) ? UnknownProblem::optimum() : Vec{});
      size += std::pow(step.problem->symbols.size_of(offset), -2) * square(offset);
    }
    return size;
  }

  Transition step_;
  Transition state_;
  std::vector<Form> changes_;
  std::vector<Form> values_;
  std::vector<Form> levels_;
  Form step_size_;
  Form state_size_;
  std::vector<double> at_example_;
};

class RateSearch {
 public:
  RateSearch(const Dynamics& method, const Oracles& oracles) : method_(method), oracles_(oracles) {
    const Expression x = method.moving_states()[0].variable;
    const std::vector<Expression> first = method.queries();
    std::vector<Expression> both = first;
    for (const Expression& point : first) both.push_back(method.ahead(point));
    add_family({x}, {});
    add_family(first, first);
    if (!method.is_continuous()) add_family(both, both);
  }

  std::optional<LinearRate> run() const {
    double decay = 0;
    std::vector<Checked> certificates;
    for (const Family& family : families_) {
      const double hoped = best_decay(family, decay);
      // No solver's word counts: the rate is the best of these that the certificates bear out.
      for (const double price : {0.0, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1}) {
        const double claimed = hoped * (1 - price);
        if (claimed <= decay) break;
        if (std::vector<Checked> found = certificates_of(family, claimed); !found.empty()) {
          certificates = std::move(found);
          decay = claimed;
        }
      }
    }
    if (decay == 0) return std::nullopt;
    return LinearRate{factor_of(decay), std::move(certificates), simple_energy(decay)};
  }

 private:
  void add_family(const std::vector<Expression>& gap_points, const std::vector<Expression>& gradient_points) {
    try {
      std::vector<Expression> features = energy_features(method_, oracles_, gap_points, gradient_points);
      if (features.size() <= most_features) families_.emplace_back(method_, std::move(features));
    } catch (const Unreadable&) {
      // The others may still serve, as where the gradient's rate of change is not modelled.
      return;
    }
  }

  double length() const { return method_.is_continuous() ? 1 : method_.grid.step_size; }
  double factor_of(double decay) const {
    return method_.is_continuous() ? std::exp(-decay / 2) : std::sqrt(1 - decay);
  }

  /// By bisection; `known` if it does no better than that.
  double best_decay(const Family& family, double known) const {
    const auto holds = [&](double decay) { return family.best(decay, family.all()).margin > 0; };
    const double smoothness = method_.functions.smoothness;
    double low = known * (1 + 1e-6);
    double high = method_.is_continuous() ? 1e3 * std::max(smoothness, std::sqrt(smoothness)) : 1;
    if (known == 0) {
      const double least = 1e-8 * std::min(1.0, high);
      for (low = high / 8; low > least && !holds(low); low /= 8) high = low;
      if (low <= least) return 0;
    } else if (low >= high || !holds(low)) {
      return known;
    }
    for (int round = 0; round < 45 && (high - low > 1e-7 * low ||
                                       (!method_.is_continuous() && factor_of(low) - factor_of(high) > 1e-7));
         ++round) {
      const double middle = (low + high) / 2;
      (holds(middle) ? low : high) = middle;
    }
    return low;
  }

  /// That V decays, and that it bounds the squared distance.
  std::vector<Checked> certificates_of(const Family& family, double decay) const {
    const Family::Member member = family.best(decay, family.all());
    if (!(member.margin > 0)) return {};
    const Expression offset = method_.moving_states()[0].variable - oracles_.optimum();
    const Expression energy = combination(family.features, member.coefficients);
    std::vector<Checked> certificates;
    for (Assertion assertion :
         {EnergyClaim{energy, decay / length()}.decay(method_),
          EnergyClaim{energy - member.margin / 2 * dot(offset, offset)}.lower_bound(method_)}) {
      assertion.name =
          certificates.empty() ? "the decay behind the rate" : "that the rate's energy bounds the distance";
      assertion.noise = [](double) { return NoiseUse::none; };
      assertion.is_stationary = assertion.is_for_any_state = true;
      Finding finding = decide(method_, assertion, {});
      // With slack, a V that is all but zero would give any rate.
      if (finding.certificates.empty() || finding.certificates[0].slack > 1e-13) return {};
      certificates.append_range(std::move(finding.certificates));
    }
    return certificates;
  }

  std::optional<FoundEnergy> simple_energy(double decay) const {
    const double rate = -rounded_up(-decay * (1 - 1e-3), 4) / length();
    for (const Family& family : families_) {
      const Family::Member member = family.sparsest(rate * length());
      for (int digits = 1; digits <= 10 && member.margin > 0; ++digits) {
        const double unit = std::abs(member.coefficients[0]);
        const Vector coefficients =
            member.coefficients.unaryExpr([&](double own) { return rounded(own / unit, digits); });
        FoundEnergy found{{combination(family.features, coefficients), rate}};
        if (pay_for_noise(found.claim) && certify(method_, found, {})) return found;
      }
    }
    return std::nullopt;
  }

  bool pay_for_noise(EnergyClaim& claim) const {
    if (!method_.noise.is_present) return true;
    try {
      const Transition step =
          method_.transition(method_.is_continuous() ? method_.grid.start : 0, 0, NoiseUse::in_mean);
      const Bound bound =
          least_bound(claim.decay(method_).excess(step).value_or(Form{}), *step.problem, false);
      claim.offset = bound.value > 0 ? rounded_up(bound.value * (1 + 1e-6), 4) / step.length : 0;
      return bound.proof.has_value();
    } catch (const Unreadable&) {
      return false;
    }
  }

  const Dynamics& method_;
  const Oracles& oracles_;
  std::vector<Family> families_;
};

}  // namespace

std::optional<LinearRate> find_linear_rate(const Dynamics& method, const Oracles& oracles) {
  if (!method.is_stationary() || !(method.functions.convexity > 0) ||
      method.functions.constraint == Constraint::any_norm)
    return std::nullopt;
  return RateSearch(method, oracles).run();
}

}  // namespace mirrorflow::proof
