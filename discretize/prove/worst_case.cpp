#include <mirrorflow/discretize/prove/maximum.hpp>
#include <mirrorflow/discretize/prove/worst_case.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace mirrorflow::proof {
namespace {

bool has_origin(const Form& form) {
  return std::ranges::any_of(form.products, [](const gram::Product& product) {
    return product.left[Symbols::optimum_symbol] != 0 || product.right[Symbols::optimum_symbol] != 0;
  });
}

/// For x0 = 0. As a condition that would leave the program no interior.
Form with_start_at_origin(const Form& form, const Vec& start) {
  const auto moved = [&](const Vec& v) { return v - v[Symbols::optimum_symbol] * start; };
  Form result;
  for (const auto& [weight, left, right] : form.products)
    result += weight * gram::dot(moved(left), moved(right));
  return result;
}

double constant_of(const Form& form) { return form.at({{{0, 0}}, {Matrix::Ones(1, 1)}}); }

/// A certificate of form <= value, if the solver's weights give one.
Bound certified_bound(const Form& form, const Maximum& found, const std::vector<Premise>& premises,
                      const Symbols& symbols, const std::vector<double>& sizes) {
  // Room for the weights to move, so that the bound is what they give and not what limits them.
  gram::Certificate certificate = found.certificate(
      form - (found.solution.bound + 1e-4 * std::abs(found.solution.bound)) * Symbols::one(), premises);
  if (!(gram::polish(certificate, sizes, 1e-14) <= gram::most_slack)) return {};
  double value = constant_of(form);
  double terms = form.size_at(found.solution.gram);
  for (const gram::Certificate::Fact& fact : certificate.facts) {
    value -= fact.weight * constant_of(fact.form);
    terms += std::abs(fact.weight) * fact.form.size_at(found.solution.gram);
  }
  certificate.claim = form - value * Symbols::one();
  Checked proof = checked(std::move(certificate), premises, found.used, symbols);
  if (!(proof.slack <= gram::most_slack)) return {};
  // The slack is on each coefficient, so it may add this much.
  value += proof.slack * terms;
  return {value, std::move(proof)};
}

Bound solved_bound(const Form& form, const UnknownProblem& problem, const std::vector<Premise>& premises,
                   const Replay& replay) {
  std::vector<double> sizes = problem.symbols.sizes();
  // A larger gradient at x* would drown the last steps of a run that converges fast.
  for (const gram::Coefficient& tilt : problem.optimum_gradient().entries)
    sizes[tilt.symbol] =
        std::min(sizes[tilt.symbol],
                 problem.functions().smoothness * problem.symbols.size_of(problem.feasible_points().back()));
  std::vector<std::size_t> used = likely(premises);
  Bound best{.why_none = "rounding kept the solver from a certificate"};
  gram::GramMatrix example;
  std::vector<double> best_sizes;
  bool is_reached = false;
  // A limit on the total length keeps each round finite. While it binds, the sizes were too small.
  const double room = 10 * static_cast<double>(sizes.size());
  const auto is_held = [&](const gram::Solution& solution) {
    return solution.weights.tail(1)[0] * room > (sizes.size() < 60 ? 1e-7 : 1e-4) * std::abs(solution.value);
  };
  const auto will_do = [&](const gram::Solution& solution) {
    return is_reached = replay && !is_held(solution) && replay(problem, solution.gram, solution.bound, false);
  };
  for (int round = 0; round < 5; ++round) {
    const Maximum found =
        maximise({form, {{Symbols::one(), 1, true}, {total_square(sizes), room}}, sizes, 1e-9, 1e-6},
                 premises, used, will_do);
    const gram::Solution& solution = found.solution;
    const bool grows = is_held(solution) && solution.error < 1e-3;
    // A small program is worth more rounds for its last digits.
    const bool is_small = found.used.size() < 200;
    if (Bound bound = certified_bound(form, found, premises, problem.symbols, sizes);
        bound.proof && !(bound.value > best.value)) {
      best = std::move(bound);
      example = solution.gram;
      best_sizes = sizes;
      const double enough = is_small ? 1e-7 : 1e-4;
      if (!grows &&
          best.value - (is_reached ? solution.bound : solution.value) <= enough * std::abs(best.value))
        break;
    } else if (best.proof && !grows) {
      if (!is_small || solution.error < 1e-6) break;
      // Where no function attains the bound, more room only stalls the solver sooner.
      for (double& size : best_sizes | std::views::drop(1)) size /= 2;
      sizes = best_sizes;
      continue;
    }
    if (!best.proof && grows) best.why_none = "no finite bound was found, and there may be none";
    used = found.used;
    for (Index i = 1; i < std::ssize(sizes); ++i) {
      const double length = std::sqrt(solution.gram(i, i));
      sizes[i] = grows ? std::max((length > 2 * sizes[i] ? 10 : 1) * length, sizes[i])
                       : std::max(length, 1e-2 * sizes[i]);
    }
  }
  if (best.proof && replay && !is_reached) replay(problem, example, best.value, true);
  return best;
}

}  // namespace

Form start_distance_squared(UnknownProblem& problem) {
  const Vec start = problem.start();
  return 2 * problem.coupling(problem.dual(start));
}

Bound least_bound(Form form, UnknownProblem& problem, bool limits_start, const Replay& replay) {
  const FunctionClass& functions = problem.functions();
  const Form distance = limits_start ? start_distance_squared(problem) : Form{};
  std::vector<Premise> premises = problem.premises(form);
  const auto add = [&](const Form& squared, double most, std::string text) {
    premises.push_back(
        {[=] { return squared - most * most * Symbols::one(); }, [text = std::move(text)] { return text; }});
  };
  if (limits_start) add(distance, functions.distance, "the distance of x0 from x*");
  const bool limits_norm =
      limits_start && problem.is_euclidean() && (problem.reads_origin() || has_origin(form));
  if (limits_norm) {
    const Vec start = problem.start();
    if (functions.start_norm > 0) {
      add(square(start), functions.start_norm, "the norm of x0");
    } else {
      problem.starts_at_origin = true;
      form = with_start_at_origin(form, start);
      for (Premise& premise : premises)
        premise.form = [own = premise.form, start] { return with_start_at_origin(own(), start); };
    }
  }
  if (problem.anchors) {
    form = form.collected();
    for (Premise& premise : premises) premise.form = [own = premise.form] { return own().collected(); };
  }
  if (!form.is_finite()) return {.why_none = "its formulas have no finite value"};

  Bound bound = solved_bound(form, problem, premises, replay);
  bound.limits_norm = limits_norm;
  return bound;
}

Bound worst_case(const Iteration& method, const Expression& measure, Index steps, const Replay& replay) {
  // On a set the gradient at x* is not bounded, and so the gap of many methods is not. Two steps show that at
  // little cost.
  const bool is_dear = method.noise.is_present || method.functions.constraint == Constraint::any_norm;
  if (is_dear && method.functions.constraint != Constraint::none && steps > 2) {
    if (Bound early = worst_case(method, measure, 2); !early.proof) return early;
  }
  if (method.noise.is_present && steps > most_noisy_steps(method.functions.constraint))
    return {.why_none = fmt::format("under noise it is worked out for {} steps at most",
                                    most_noisy_steps(method.functions.constraint))};
  UnknownProblem problem(method.functions, false);
  Iteration::Moment moment = method.start(problem);
  while (moment.steps < steps)
    method.advance(problem, moment, method.noise.is_present ? NoiseUse::in_mean : NoiseUse::none);
  if (!std::ranges::all_of(problem.samples(),
                           [](const auto& sample) { return square(sample.point).is_finite(); }))
    return {.why_none = "its formulas have no finite value"};
  return least_bound(method.reader(problem, moment).scalar(measure), problem, true, replay);
}

}  // namespace mirrorflow::proof
