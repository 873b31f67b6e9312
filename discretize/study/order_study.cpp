#include <mirrorflow/discretize/comparison.hpp>
#include <mirrorflow/discretize/order_study.hpp>
#include <mirrorflow/discretize/study/martingale_control.hpp>
#include <mirrorflow/discretize/study/order_search.hpp>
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

/// Every method at every level, and the solution, on one Brownian path.
class FirstRun {
 public:
  FirstRun(const Plan& plan, const OrderOptions& options, const Runner& runner)
      : options_(options), runner_(runner), plan_(plan), methods_(plan.entries.size()) {
    if (plan.saves.empty() || plan.saves.back().step != plan.grid.steps)
      plan_.saves.push_back({plan.grid.steps, plan.grid.end});
    add_entries();
    for (std::size_t m = 0; m < methods_; ++m) {
      for (int level = 0; level < halvings(); ++level) {
        ladder(m, ErrorKind::strong).attach(plan_, entry(m, level), entry(m, level + 1));
        if (!is_noisy()) ladder(m, ErrorKind::weak).attach(plan_, entry(m, level), entry(m, level + 1));
      }
    }
    results_ = runner(plan_, "refining the steps");
    if (solution().failed_paths() == plan.paths)
      refuse("{} fails on every path, so there is nothing to measure errors against; try a smaller dt",
             solution().name);
  }

  const MethodResults& solution() const { return results_.methods.back(); }
  bool is_noisy() const { return sde().noise().kind != NoiseKind::none; }

  std::vector<OrderLevel> levels(std::size_t m) const {
    std::vector<OrderLevel> levels;
    for (int level = 0; level <= options_.levels; ++level) {
      const Entry& refined = plan_.entries[entry(m, level)];
      const MethodResults& results = results_.methods[entry(m, level)];
      levels.push_back({std::ldexp(plan_.grid.step_size, -refined.level), results.last("distance"),
                        results.last("weak_error"),
                        std::max<Index>(0, results.failed_paths() - solution().failed_paths()),
                        seconds_a_path(plan_, refined, runner_)});
    }
    return levels;
  }

  OrderSearch search(std::size_t m, ErrorKind kind) const {
    if (kind == ErrorKind::weak && is_noisy()) return weak_search_under_noise(m);
    StepLadder steps = ladder(m, kind);
    const int first = plan_.entries[m].level;
    for (int level = 0; level < halvings(); ++level)
      steps.absorb(first + level, results_.methods[entry(m, level)], plan_.paths);
    const double work = steps.work(first, first + halvings() - 1, plan_.paths);
    return {std::move(steps), scale(kind), work};
  }

  /// Halvings show how fast a method settles, and not where. This says if that is far from the solution.
  std::optional<std::string> stray_limit(std::size_t m, const OrderSearch& strong) const {
    if (!strong.knows_its_noise()) return std::nullopt;
    const Moments& error = results_.methods[entry(m, halvings())].last("distance");
    const Moments& change = results_.methods[entry(m, halvings() - 1)].last("_strong_change");
    const double order = std::fmax(strong.order().low, 0.25);
    const double still_to_come = (change.mean + 2 * change.standard_error()) / (std::exp2(order) - 1);
    if (!(error.mean - 2 * error.standard_error() > 2 * still_to_come + 1e-9 * scale(ErrorKind::strong).size))
      return std::nullopt;
    return fmt::format(
        "its steps settle at a distance of {:.2g} from {}, so one of the two does not follow the SDE, or dt "
        "is too long",
        error.mean, solution().name);
  }

  /// Of the methods at their first step size.
  Results take_results() {
    results_.methods.resize(methods_);
    return std::move(results_);
  }

 private:
  const Sde& sde() const { return plan_.entries[0].method->sde(); }
  /// With fewer than four, an order and its bias cannot be told apart.
  int halvings() const { return std::max(options_.levels, 4); }
  std::size_t entry(std::size_t m, int level) const { return m + methods_ * level; }
  StepLadder ladder(std::size_t m, ErrorKind kind) const {
    return {plan_.entries[m], plan_, kind, options_.weak_quantity};
  }

  void add_entries() {
    std::vector<Entry>& entries = plan_.entries;
    for (int level = 1; level <= halvings(); ++level) {
      for (std::size_t m = 0; m < methods_; ++m)
        entries.push_back({fmt::format("{} at dt/{}", entries[m].name, 1 << level), entries[m].method,
                           entries[m].level + level});
    }
    const std::size_t last = entries.size();
    entries.push_back(
        solution_entry(entries[0], std::ranges::max(entries, {}, &Entry::level).level, options_));
    // Errors against a solution that misses a pulse too would all look small.
    if (int& level = entries.back().level; !options_.exact)
      level = std::max(level, level_that_sees_time(sde(), plan_.grid));
    for (std::size_t m = methods_; m <= last; ++m) entries[m].quantiles = false;
    entries.back().derived = {position_size(last)};
    for (std::size_t m = 0; m < last; ++m) {
      entries[m].derived = {distance_between(m, last),
                            difference_between(plan_, m, last, options_.weak_quantity, "weak_error")};
    }
  }

  SolutionScale scale(ErrorKind kind) const {
    const std::string& name = kind == ErrorKind::strong ? "_size" : options_.weak_quantity;
    double size = 1e-100;
    for (const Moments& values : {solution().at(0, name), solution().last(name)})
      size = std::max(size, std::abs(values.mean) + values.deviation());
    return {size, solution().last(name).deviation(),
            1 - solution().last(name).count / static_cast<double>(plan_.paths)};
  }

  /// A weak error stands out of the noise best at long steps, which are cheap too. So this ladder begins
  /// with a few steps for the whole run, unless those would miss what the formulas do in t.
  OrderSearch weak_search_under_noise(std::size_t m) const {
    const TimeGrid& grid = plan_.grid;
    const int doublings = std::clamp(std::ilogb(static_cast<double>(grid.steps)) - 1, 0, 10);
    const Index steps = ((grid.steps - 1) >> doublings) + 1;
    const Plan coarse{
        .grid = {grid.start, (grid.end - grid.start) / static_cast<double>(steps), steps, grid.end},
        .seed = plan_.seed};
    const int own = doublings + plan_.entries[m].level;
    const int first =
        level_that_sees_time(sde(), grid) > 0 ? own : std::min(level_that_sees_time(sde(), coarse.grid), own);
    int last = std::min(own + halvings() - 2, max_level - 1);
    Entry studied = plan_.entries[m];
    if (auto controlled = with_martingale_control(studied, options_.weak_quantity, plan_, runner_))
      studied.method = std::move(controlled);
    StepLadder ladder(studied, coarse, ErrorKind::weak, options_.weak_quantity);
    // A search that may extend pays for costly steps from its budget, if it needs them.
    while (options_.leeway.may_add_paths && last > std::max(own, first + 4) &&
           ladder.work(first, last, plan_.paths) > 0.25 * work_of_a_second)
      --last;
    ladder.add_paths(first, last, plan_.paths, runner_);
    const double work = ladder.work(first, last, plan_.paths);
    return {std::move(ladder), scale(ErrorKind::weak), work};
  }

  const OrderOptions& options_;
  const Runner& runner_;
  Plan plan_;
  std::size_t methods_;
  Results results_;
};

}  // namespace

OrderStudy study_order(const Plan& plan, const OrderOptions& options, const Runner& runner) {
  check_studied(plan, options);
  FirstRun first(plan, options, runner);
  OrderStudy study{{}, {}, first.solution().name, options.weak_quantity};
  std::vector<OrderSearch> searches;  // the strong and the weak one of each method
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    MethodOrder& order = study.methods.emplace_back();
    order.name = plan.entries[m].name;
    order.levels = first.levels(m);
    for (const ErrorKind kind : {ErrorKind::strong, ErrorKind::weak})
      searches.push_back(first.search(m, kind));
    if (const auto stray = first.stray_limit(m, searches[2 * m])) {
      order.strong_note = order.weak_note = *stray;
      for (const std::size_t k : {2 * m, 2 * m + 1}) searches[k].give_up();
    }
  }
  if (!first.is_noisy() || (options.leeway.may_add_paths && !plan.increments))
    extend_searches(searches, options.leeway.work, runner);
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    MethodOrder& order = study.methods[m];
    const OrderSearch& strong = searches[2 * m];
    const OrderSearch& weak = searches[2 * m + 1];
    order.strong_evidence = strong.evidence();
    order.weak_evidence = weak.evidence();
    if (!order.strong_note.empty()) continue;
    order.strong = strong.order();
    order.weak = weak.order();
    order.strong_note = strong.note(options.leeway);
    order.weak_note = weak.note(options.leeway);
  }
  study.results = first.take_results();
  return study;
}

}  // namespace mirrorflow
