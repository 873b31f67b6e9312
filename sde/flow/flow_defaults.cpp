#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/parser.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/formula/passes/logarithmic.hpp>
#include <mirrorflow/lib/formula/passes/switches.hpp>
#include <mirrorflow/sde/flow_defaults.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace mirrorflow {

namespace {

struct FlowKind {
  const char* name;
  bool accelerated;
  bool anchored;
  bool strong;
  bool shrinks;  ///< whether the default s grows against the noise
};

constexpr std::array flow_kinds{FlowKind{"accelerated", true, false, false, true},
                                FlowKind{"accelerated-strong", true, false, true, false},
                                FlowKind{"krichene-bartlett", true, true, false, true},
                                FlowKind{"mirror", false, false, false, false},
                                FlowKind{"mertikopoulos-staudigl", false, true, false, true}};

const FlowKind& kind_named(const std::string& name) {
  const auto* found =
      std::ranges::find(flow_kinds, name, [](const FlowKind& kind) { return std::string_view(kind.name); });
  if (found == flow_kinds.end()) refuse("there is no flow \"{}\"; {}", name, suggestion(name, flow_names()));
  return *found;
}

double start_distance(const Problem& problem) {
  const Vector y0 = problem.geometry().dual_of(problem.start());
  const double coupling = problem.coupling({as_tile(problem.start()), as_tile(y0)})[0];
  // A start at the optimum leaves only rounding here.
  const double rounding =
      problem.geometry().is_projection() ? 1e-28 * problem.optimum().squaredNorm() : 1e-14;
  return coupling > rounding ? std::sqrt(coupling) : 1;
}

FlowScales scales_of(const Problem& problem, const GradientNoise& noise, const std::vector<double>& times) {
  if (const auto local = problem.about_local_minimum()) return scales_of(*local, noise, times);
  const FiniteSum* rows = problem.objective().finite_sum();
  const auto batch = static_cast<double>(noise.batch);
  const double of_rows = noise.batch > 0 ? rows->row_smoothness(problem.geometry()) / batch : 0;
  FlowScales scales{.batch_smoothness = problem.has_smoothness()
                                            ? ProblemConstant(problem.smoothness() + of_rows)
                                            : ProblemConstant(problem.why_no_smoothness()),
                    .distance = problem.is_solved() ? ProblemConstant(start_distance(problem))
                                                    : ProblemConstant(problem.why_unsolved())};
  const auto measure_noise = [&](double t, const Vector& x) {
    const Vector variances =
        noise.batch > 0 ? Vector(rows->gradient_variances(x) / batch) : noise.sigma->variances(t, x);
    if (!variances.allFinite()) refuse("sigma is not finite at the start or at the optimum");
    scales.noise_size = std::max(scales.noise_size, problem.geometry().noise_size(variances));
    scales.total_variance = std::max(scales.total_variance, variances.sum());
  };
  for (const double t : noise.is_present() ? times : std::vector<double>{}) {
    measure_noise(t, problem.start());
    if (problem.is_solved()) measure_noise(t, problem.optimum());
  }
  return scales;
}

/// All of the first steps, where schedules change fastest, and an even sample of the rest.
std::vector<Index> probed_steps(const TimeGrid& grid) {
  std::vector<Index> steps;
  for (Index k = 0; k < grid.steps; k += std::clamp<Index>(k / 32, 1, 1 + grid.steps / 512))
    steps.push_back(k);
  if (steps.back() + 1 < grid.steps) steps.push_back(grid.steps - 1);
  return steps;
}

/// The last step at which M <= L; or -1, also if there is no L.
Index last_long_step(const MirrorFlow& flow, const TimeGrid& grid) {
  if (!flow.problem().has_smoothness()) return -1;
  const FlowDefinition& definition = flow.definition();
  Index last = -1;
  for (const Index k : probed_steps(grid)) {
    const Weights next = flow.weights(grid.time(k + 1));
    const Weights now = flow.weights(grid.time(k)).on_scale_of(next);
    // Where P = w the step is a plain gradient step of length a/S.
    const double stiffness = definition.accelerated
                                 ? step_stiffness(now, next, definition.mu)
                                 : now.stiffness(definition.mu) / (next.weight - now.weight);
    if (stiffness <= flow.problem().smoothness() * (definition.accelerated ? 1 : 0.5)) last = k;
  }
  return last;
}

class Resolver {
 public:
  /// The noise is measured at the start, and at the `later` times.
  Resolver(const Problem& problem, const FlowOptions& options, std::vector<double> later = {})
      : options_(options), kind_(kind_named(options.name)) {
    mu_ = options.mu.value_or(kind_.strong ? problem.convexity() : 0);
    if (kind_.strong && !(mu_ > 0)) {
      refuse(
          "accelerated-strong needs mu > 0, and this objective's Hessian has no known positive lower bound. "
          "Add a ridge, standardize the data, set flow.mu, or use the flow \"accelerated\"");
    }
    if (options.t1 && options.steps && options.dt) refuse("give at most two of dt, t1 and steps");
    options.noise.check(problem);
    later.push_back(options.t0.value_or(1));
    scales_ = scales_of(problem, options.noise, later);
    problem_ = std::make_shared<Problem>(problem);
  }

  ResolvedFlow resolve() const {
    if (options_.dt) return with_step(*options_.dt);
    if (options_.t1 && options_.steps) {
      const auto steps = static_cast<double>(*options_.steps);
      return with_step(options_.t0 ? (*options_.t1 - *options_.t0) / steps
                                   : *options_.t1 / (steps + first_step()));
    }
    need_smoothness("step, 1/(2 sqrt(L)),", "run.dt");
    const double usual = 0.5 / std::sqrt(problem_->smoothness());
    ResolvedFlow first = with_step(usual);
    // The user's own schedule may need a shorter step. Where shortening does not help, the usual one stays.
    for (int halvings = 0; halvings <= (options_.t1 ? 20 : 60); ++halvings) {
      const ResolvedFlow candidate = halvings == 0 ? first : with_step(std::ldexp(usual, -halvings));
      if (last_long_step(*candidate.flow, candidate.grid) < 0) return candidate;
      if (!options_.shrinkage && !options_.delta && !kind_.strong) break;
    }
    return first;
  }

 private:
  void need_smoothness(std::string_view what, std::string_view key) const {
    if (!problem_->has_smoothness())
      refuse("the default {} needs L, but {}, or give {}", what, problem_->why_no_smoothness(), key);
  }

  /// t0/dt by default. The strong flow starts late, since its M is about mu t^2/(4 dt^2).
  double first_step() const {
    if (!kind_.strong) return 1;
    need_smoothness("start of accelerated-strong", "run.t0");
    const double plain = std::ceil(3 * std::sqrt(problem_->smoothness() / mu_));
    return options_.noise.batch > 0 ? std::max(plain, std::ceil(2 * scales_.batch_smoothness / mu_)) : plain;
  }

  TimeGrid grid_for(double dt) const {
    const double t0 = options_.t0 ? *options_.t0 : dt * first_step();
    if (options_.t1) return TimeGrid::until(t0, dt, *options_.t1);
    if (options_.steps) return TimeGrid::of_steps(t0, dt, *options_.steps);
    const double steps = kind_.strong ? std::max(1000.0, std::ceil(19 * t0 / dt - 1e-9)) : 1000;
    if (steps > 1e8) {
      need_smoothness("length of accelerated-strong", "run.steps");
      refuse(
          "L/mu is {:.3g}, so accelerated-strong would need {:.3g} steps. Standardize the data, add a ridge, "
          "or set run.steps",
          problem_->smoothness() / mu_, steps);
    }
    return TimeGrid::of_steps(t0, dt, static_cast<Index>(steps));
  }

  PowerLaw default_shrinkage(double delta) const {
    if (kind_.strong) return {};
    const bool lacks_distance = kind_.shrinks && scales_.noise_size > 0 && !scales_.distance.is_known();
    if (options_.shrinkage && (lacks_distance || !problem_->has_smoothness())) return {};
    if (lacks_distance) {
      refuse(
          "under noise the default s needs the distance to the optimum, so give flow.s. There is no optimum "
          "to use, because {}",
          scales_.distance.why_unknown());
    }
    need_smoothness("s", "flow.s");
    const double ratio = kind_.shrinks ? scales_.noise_over_distance() : 0;
    const double q = options_.noise.q;
    if (kind_.accelerated)
      return {4 * problem_->smoothness() * delta * delta, std::sqrt(4 * delta / 3) * ratio,
              std::max(0.0, 1.5 + q)};
    return {scales_.batch_smoothness * delta, std::sqrt(delta) * ratio, std::max(0.0, 0.5 + q)};
  }

  ResolvedFlow with_step(double dt) const {
    const double delta = options_.delta.value_or(dt);
    if (options_.noise.batch > 0 && std::abs(delta - dt) > 1e-12 * dt)
      refuse("mini-batch noise needs delta = dt, but delta is {} and dt is {}; leave delta out", delta, dt);
    ResolvedFlow resolved{nullptr, grid_for(dt), scales_, kind_.accelerated ? "t^2" : "t",
                          default_shrinkage(delta)};
    resolved.flow = std::make_shared<MirrorFlow>(
        problem_,
        FlowDefinition{options_.weight.value_or(parse_time_formula(resolved.default_weight)),
                       options_.shrinkage.value_or(parse_time_formula(resolved.default_shrinkage.text())),
                       mu_, delta, kind_.accelerated, kind_.anchored, options_.noise});
    return resolved;
  }

  const FlowOptions& options_;
  const FlowKind& kind_;
  double mu_;
  FlowScales scales_;
  std::shared_ptr<const Problem> problem_;
};

}  // namespace

ProblemConstant::operator double() const {
  if (!is_known()) throw InputError(why_unknown_);
  return value_;
}

std::string PowerLaw::text(std::string_view variable) const {
  return factor == 0 ? fmt::format("{}", constant)
                     : fmt::format("{} + {}*{}^{}", constant, factor, variable, power);
}

std::vector<std::string> flow_names() {
  std::vector<std::string> names;
  names.reserve(flow_kinds.size());
  for (const FlowKind& kind : flow_kinds) names.emplace_back(kind.name);
  return names;
}

ResolvedFlow resolve_flow(const Problem& problem, const FlowOptions& options) {
  ResolvedFlow resolved = Resolver(problem, options).resolve();
  // A sigma that is switched on later must count too, so each stretch between its switches is measured.
  constexpr std::size_t most_stretches = 64;
  std::vector<double> middles;
  double end = resolved.grid.end;
  auto switches =
      switches_of(resolved.flow->noise_formulas(), time_input()->variable, resolved.grid.start, end);
  for (; !switches.empty() && middles.size() < most_stretches; switches.pop_back())
    middles.push_back(std::midpoint(switches.back().after, std::exchange(end, switches.back().before)));
  if (!middles.empty()) {
    middles.push_back(std::midpoint(resolved.grid.start, end));
    resolved = Resolver(problem, options, middles).resolve();
  }
  check_schedule(*resolved.flow, resolved.grid);
  return resolved;
}

void check_schedule(const MirrorFlow& flow, const TimeGrid& grid) {
  if (!std::isfinite(flow.definition().noise.growth(grid.start)))
    refuse("the noise's factor t^q is not finite at t0 = {}", grid.start);
  const std::array schedules{flow.definition().weight, flow.definition().shrinkage};
  for (const auto& [before, after] : switches_of(schedules, time_input()->variable, grid.start, grid.end)) {
    const Weights next = flow.weights(after);
    const Weights now = flow.weights(before).on_scale_of(next);
    const double mu = flow.definition().mu;
    const bool weight_jumps = std::abs(next.weight - now.weight) > 1e-9 * next.weight;
    if (weight_jumps || std::abs(next.stiffness(mu) - now.stiffness(mu)) > 1e-9 * next.stiffness(mu))
      refuse("{} jumps at t = {:.6g}; the flow needs its slope, so make it continuous",
             weight_jumps ? "A" : "s", after);
    if (next.weight_slope < 0 || next.shrinkage_slope < 0)
      refuse("{} decreases from t = {:.6g}; it must not", next.weight_slope < 0 ? "A" : "s", after);
  }
  for (const Index k : probed_steps(grid)) {
    const double t = grid.time(k);
    const Weights next = flow.weights(grid.time(k + 1));
    const Weights own = flow.weights(t);
    const Weights now = own.on_scale_of(next);
    if (!(own.weight > 0 && own.weight < infinity))
      refuse("A is {} at t = {}; it must be positive (t0 must be above 0 for A = t^2)", own.weight, t);
    if (!(next.weight > now.weight && own.weight_slope >= 0))
      refuse("A does not increase at t = {}; it must", t);
    if (!(own.shrinkage >= 0 && own.shrinkage < infinity))
      refuse("s is {} at t = {}; it must be finite and not negative", own.shrinkage, t);
    if (!(next.shrinkage >= now.shrinkage * (1 - 1e-12))) refuse("s decreases at t = {}; it must not", t);
    if (!(now.stiffness(flow.definition().mu) > 1e-290 * next.weight)) {
      refuse(
          "s + mu A is zero, or negligible beside A, at t = {}; the dual step divides by it. Give a larger "
          "s, or mu > 0",
          t);
    }
  }
}

double step_stiffness(const Weights& now, const Weights& next, double mu) {
  const double gain = next.weight - now.weight;
  return now.stiffness(mu) / gain * (next.weight / gain);
}

std::optional<std::string> long_step_warning(const MirrorFlow& flow, const TimeGrid& grid) {
  const Index last = last_long_step(flow, grid);
  if (last < 0) return std::nullopt;
  std::string remedy = "a larger s";
  for (int halvings = 30; halvings >= 1; --halvings) {
    const double dt = std::ldexp(grid.step_size, -halvings);
    const double steps = std::ceil((grid.end - grid.start) / dt);
    if (steps <= max_steps &&
        last_long_step(flow, {grid.start, dt, static_cast<Index>(steps), grid.end}) < 0) {
      remedy = fmt::format("dt = {} with this t0, s and delta", dt);
    }
  }
  const Index safe = last + 1 + last / 32;
  if (safe < grid.steps / 2) remedy += fmt::format(", or t0 = {:.6g}", grid.time(safe + 1));
  return fmt::format(
      "the step is too long for the explicit schemes up to t = {:.6g} ({}, with L = {:.6g}), so they may "
      "blow up; {} would do",
      grid.time(last + 1), flow.definition().accelerated ? "M <= L" : "a/S >= 2/L",
      flow.problem().smoothness(), remedy);
}

double predicted_exponent(const FlowDefinition& definition, double t1) {
  const double far = 1e6 * std::max(t1, 1.0);
  const auto log_of = [](const Expression& formula, double t) {
    return evaluate_logarithmically(formula, t).log_size;
  };
  const auto slope = [&](const auto& logarithm) {
    return (logarithm(2 * far) - logarithm(far)) / std::log(2.0);
  };
  double exponent = slope([&](double t) {
    return (definition.shrinkage.is(0) ? 0 : log_of(definition.shrinkage, t)) - log_of(definition.weight, t);
  });
  if (definition.noise.is_present()) {
    const Expression stiffness = definition.shrinkage + definition.mu * definition.weight;
    const Expression weight_slope = derivative(definition.weight, time_input());
    // Itô's inflow t^(2q) A'^2/(S A), times the span over which A remembers it: t, or A/A' if that is
    // shorter.
    exponent = std::max(exponent, slope([&](double t) {
                          const double log_rate = log_of(weight_slope, t) - log_of(definition.weight, t);
                          return 2 * definition.noise.q * std::log(t) + log_rate + log_of(weight_slope, t) -
                                 log_of(stiffness, t) + std::min(std::log(t), -log_rate);
                        }));
  }
  return std::round(100 * exponent) / 100 + 0.0;
}

}  // namespace mirrorflow
