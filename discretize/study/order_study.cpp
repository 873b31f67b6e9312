#include <mirrorflow/discretize/comparison.hpp>
#include <mirrorflow/discretize/order_study.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/sde/accuracy/jumps.hpp>
#include <mirrorflow/sde/accuracy/time_features.hpp>
#include <mirrorflow/sde/integrator.hpp>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

class ExactSolution final : public Method {
 public:
  ExactSolution(std::shared_ptr<const Sde> sde, const std::vector<Expression>& formulas)
      : sde_(std::move(sde)), solution_(formulas) {}

  const Sde& sde() const override { return *sde_; }
  bool is_continuous() const override { return true; }

  void start(double t0, Index width, MethodState& state) const override {
    state.tiles = {repeated(sde_->initial_state(), width), Tile::Zero(width, sde_->noise().drivers)};
    Tile at_start = state.tiles[0];
    solution_.run({t0}, {state.tiles[1]}, at_start);
    if (!((at_start - state.tiles[0]).abs() <= 1e-6 * (1 + at_start.abs())).all())
      refuse("the exact solution does not start at x0 when t = t0 and W = 0");
  }

  void advance(const Step& step, MethodState& state) const override {
    state.tiles[1] += step.noise.values;
    solution_.run({step.end}, {state.tiles[1]}, state.tiles[0]);
  }

  void observe(double t, const MethodState& state, TileOut quantities) const override {
    sde_->observe(t, state.tiles[0], quantities);
  }
  void write_state(const MethodState& state, TileOut out) const override {
    sde_->write_state(state.tiles[0], out);
  }
  Tile position(const MethodState& state) const override { return sde_->position(state.tiles[0]); }

 private:
  std::shared_ptr<const Sde> sde_;
  Program solution_;
};

/// The best integrator for the noise, so much finer that its error is a small part of the last level's.
Entry solution_entry(const Entry& studied, int finest, const OrderOptions& options) {
  const std::shared_ptr<const Sde> sde(studied.method, &studied.method->sde());
  if (options.exact) return {"the exact solution", std::make_shared<ExactSolution>(sde, *options.exact)};
  const bool is_rough = sde->noise().kind != NoiseKind::none && has_jumps(*sde);
  const NoiseKind noise = is_rough ? NoiseKind::general : sde->noise().kind;
  if (noise == NoiseKind::none)
    return {"an error-controlled solution", integrate(sde, error_controlled(1e-12))};
  const auto [name, extra] = noise <= NoiseKind::diagonal      ? std::pair{"srk", 3}
                             : noise == NoiseKind::commutative ? std::pair{"milstein", 4}
                                                               : std::pair{"euler-maruyama", 6};
  return {fmt::format("{} with {} substeps", name, Index{1} << (finest + extra)),
          integrate(sde, integrator_named(name, noise)), finest + extra};
}

/// The slope of log |mean| against log step size over the given levels.
Estimate fit(const std::vector<const MethodResults*>& runs, const std::vector<int>& levels,
             const std::string& quantity, bool noisy) {
  const Index count = std::ssize(levels);
  Matrix sums(count, path_groups);
  Matrix counts(count, path_groups);
  Vector log_steps(count);
  for (Index k = 0; k < count; ++k) {
    const auto& group = runs[levels[k]]->groups.at(quantity);
    sums.row(k) = group[0].bottomRows(1);
    counts.row(k) = group[1].bottomRows(1);
    log_steps[k] = -levels[k] * std::log(2.0);
  }
  Estimate slope = jackknife(sums, counts, [&](const Vector& means) {
    return fitted_slope(log_steps, means.unaryExpr([](double mean) { return std::log(std::abs(mean)); }),
                        Vector::Ones(count));
  });
  if (!noisy) slope.low = slope.high = slope.fitted;
  return slope;
}

void fit_orders(const std::vector<const MethodResults*>& runs, double size, double weak_size, bool noisy,
                MethodOrder& order) {
  std::vector<int> strong;
  std::vector<int> weak;
  bool weak_ended = false;
  int unstable = 0;
  for (int level = 0; level < std::ssize(runs); ++level) {
    const OrderLevel& errors = order.levels[level];
    // An error far beyond the solution's own size is a blow-up, and says nothing of the order.
    if (errors.failed_paths > 0 || !(errors.strong.count > 0 && errors.strong.mean < 100 * size)) {
      unstable = level + 1;
      strong.clear();
      weak.clear();
      weak_ended = false;
      continue;
    }
    if (errors.strong.mean > 1e-11 * size) strong.push_back(level);
    const bool clear =
        std::abs(errors.weak.mean) > std::max(4 * errors.weak.standard_error(), 1e-11 * weak_size) &&
        (!noisy || errors.weak.count > 1);
    weak_ended = weak_ended || (!clear && !weak.empty());
    if (clear && !weak_ended) weak.push_back(level);
  }
  if (unstable > 0)
    order.strong_note = order.weak_note =
        fmt::format("unstable at the {} longest steps, which are left out", unstable);
  const bool enough_stable = std::ssize(runs) - unstable >= 3;
  if (strong.size() >= 3) {
    order.strong = fit(runs, strong, "distance", noisy);
    const double last =
        std::log2(order.levels[strong.back() - 1].strong.mean / order.levels[strong.back()].strong.mean);
    if (std::abs(last - order.strong.fitted) > 0.1) {
      order.strong_note += fmt::format(
          "{}the last halving alone gives {:.2f}, so the steps may be too long to show the order; try a "
          "smaller dt",
          unstable > 0 ? "; " : "", last);
    }
  } else if (enough_stable) {
    order.strong_note = "exact to rounding";
  }
  if (weak.size() >= 3) {
    order.weak = fit(runs, weak, "weak_error", noisy);
    if (std::ssize(weak) < std::ssize(runs) - unstable)
      order.weak_note =
          fmt::format("from the {} step sizes whose error stands out of the sampling noise", weak.size());
  } else if (enough_stable) {
    order.weak_note =
        strong.size() < 3 ? "exact to rounding" : "lost in sampling noise; run more paths or a larger dt";
  }
}

/// Timed alone, so that the others do not cool its caches.
double seconds_a_path(const Plan& plan, const Entry& entry, const Runner& runner) {
  const Plan alone{.entries = {{entry.name, entry.method, entry.level}},
                   .grid = plan.grid,
                   .saves = {plan.saves.back()},
                   .paths = std::min<Index>(plan.paths, 128),
                   .seed = plan.seed,
                   .quantiles = false};
  const auto once = [&] { return runner(alone, "timing " + entry.name).methods[0].seconds; };
  // A short run twice, since one interruption would bend the curve.
  const double substeps = std::ldexp(static_cast<double>(alone.paths * plan.grid.steps), entry.level);
  return (substeps > 5e5 ? once() : std::min(once(), once())) / static_cast<double>(alone.paths);
}

void check_studied(const Plan& plan, const OrderOptions& options) {
  if (options.levels < 2 || options.levels > max_level)
    refuse("an order needs from 2 to {} halvings, not {}", max_level, options.levels);
  if (plan.entries.empty()) refuse("an order study needs at least one method");
  const Sde& sde = plan.entries[0].method->sde();
  const std::vector<std::string> quantities = sde.outputs().quantities;
  if (std::ranges::count(quantities, options.weak_quantity) == 0)
    refuse("OrderOptions::weak_quantity is \"{}\"; it must be one of {}", options.weak_quantity,
           listed(quantities));
  if (options.exact && std::ssize(*options.exact) != sde.initial_state().size())
    refuse("the exact solution has {} formulas for {} states", options.exact->size(),
           sde.initial_state().size());
  for (const Entry& entry : plan.entries) {
    if (entry.method->sde().noise().kind == NoiseKind::sampled)
      refuse("mini-batch noise has no Brownian path to refine, so it has no order; use sigma");
    if (!entry.method->follows_sde())
      refuse("{} is not a discretization of the SDE, so it has no order", entry.name);
    if (&entry.method->sde() != &plan.entries[0].method->sde())
      refuse("{} and {} follow different SDEs; study them in separate runs", entry.name,
             plan.entries[0].name);
  }
}

}  // namespace

OrderStudy study_order(const Plan& plan, const OrderOptions& options, const Runner& runner) {
  check_studied(plan, options);
  Plan study = plan;
  if (plan.saves.empty() || plan.saves.back().step != plan.grid.steps)
    study.saves.push_back({plan.grid.steps, plan.grid.end});
  const std::size_t methods = plan.entries.size();
  for (int level = 1; level <= options.levels; ++level) {
    for (const Entry& entry : plan.entries)
      study.entries.push_back(
          {fmt::format("{} at dt/{}", entry.name, 1 << level), entry.method, entry.level + level});
  }
  const std::size_t solution = study.entries.size();
  study.entries.push_back(
      solution_entry(plan.entries[0], std::ranges::max(study.entries, {}, &Entry::level).level, options));
  // Errors against a solution that misses a pulse too would all look small.
  if (int& level = study.entries.back().level; !options.exact)
    level = std::max(level, level_that_sees_time(plan.entries[0].method->sde(), plan.grid));
  for (std::size_t m = methods; m <= solution; ++m) study.entries[m].quantiles = false;
  study.entries.back().derived = {position_size(solution)};
  for (std::size_t m = 0; m < solution; ++m) {
    study.entries[m].derived = {distance_between(m, solution),
                                difference_between(study, m, solution, options.weak_quantity, "weak_error")};
    study.entries[m].grouped = {"distance", "weak_error"};
  }

  OrderStudy outcome{
      runner(study, "refining the steps"), {}, study.entries.back().name, options.weak_quantity};
  const MethodResults& truth = outcome.results.methods[solution];
  if (truth.failed_paths() == plan.paths)
    refuse("{} fails on every path, so there is nothing to measure errors against; try a smaller dt",
           truth.name);
  const double size = std::max({truth.last("_size").mean, truth.at(0, "_size").mean, 1e-300});
  const Moments& weak = truth.last(options.weak_quantity);
  for (std::size_t m = 0; m < methods; ++m) {
    MethodOrder& order = outcome.methods.emplace_back();
    order.name = plan.entries[m].name;
    std::vector<const MethodResults*> runs;
    for (std::size_t k = m; k < solution; k += methods) {
      const MethodResults& results = *runs.emplace_back(&outcome.results.methods[k]);
      order.levels.push_back({std::ldexp(plan.grid.step_size, -study.entries[k].level),
                              results.last("distance"), results.last("weak_error"),
                              std::max<Index>(0, results.failed_paths() - truth.failed_paths()),
                              seconds_a_path(study, study.entries[k], runner)});
    }
    fit_orders(runs, size, std::abs(weak.mean) + weak.deviation(),
               plan.entries[m].method->sde().noise().kind != NoiseKind::none, order);
  }
  outcome.results.methods.resize(methods);
  return outcome;
}

}  // namespace mirrorflow
