#include <mirrorflow/discretize/observers/window_means.hpp>
#include <mirrorflow/discretize/verify/course.hpp>
#include <mirrorflow/sde/accuracy/pilot.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>

#include <fmt/format.h>

namespace mirrorflow {
namespace {

constexpr Index growth = 4;

/// The statistics of the first `count` quantities.
Statistics cut_down(const Statistics& all, std::size_t count) {
  const std::size_t width = all.quantity_names.size();
  Statistics kept{
      {std::from_range, std::span(all.quantity_names).first(count)}, all.users_names, {}, all.groups};
  for (std::size_t row = 0; row < all.moments.size(); row += width)
    kept.moments.append_range(std::span(all.moments).subspan(row, count));
  return kept;
}

void append(const Statistics& later, Statistics& statistics) {
  statistics.moments.append_range(later.moments);
  for (auto& [name, tables] : statistics.groups) {
    for (std::size_t k = 0; k < tables.size(); ++k) {
      const Matrix& rows = later.groups.at(name)[k];
      tables[k].conservativeResize(tables[k].rows() + rows.rows(), Eigen::NoChange);
      tables[k].bottomRows(rows.rows()) = rows;
    }
  }
}

/// Schedules were checked only on the plan's own steps.
bool has_schedules_until(const Sde& sde, std::span<const SavePoint> times) {
  const MirrorFlow* flow = sde.as_flow();
  return flow == nullptr || std::ranges::all_of(times, [&](const SavePoint& time) {
           const Weights now = flow->weights(time.time);
           return now.rate() > 0 && now.shrinkage_slope >= 0 &&
                  now.stiffness(flow->definition().mu) > 1e-290 * now.weight;
         });
}

/// Whether the paths that a run lost had converged before. A rule may then divide zero by zero, which is no
/// divergence.
bool failed_at_rest(const MethodResults& results, const Plan& plan) {
  const Incident* failure = results.incident(incident::failed);
  const Statistics& means = results.inspected;
  if (failure == nullptr || !means.has(Role::gap)) return false;
  const auto after = std::ranges::lower_bound(plan.inspections, failure->step, {}, &SavePoint::step);
  const auto before = static_cast<std::size_t>(std::max<Index>(after - plan.inspections.begin() - 1, 0));
  return std::abs(means.at(before, Role::gap).mean) < 1e-14 * means.at(0, Role::gap).mean;
}

/// The check whose wish counts: an open one, or else one that is provisional.
const Check* most_wanting(const Verdict& verdict) {
  const Check* found = nullptr;
  for (const Check& check : verdict.checks) {
    const bool wishes = check.wish.more != Wish::For::nothing;
    if (check.status == Status::violated && !wishes) return nullptr;
    if (wishes &&
        (found == nullptr || (found->status != Status::inconclusive && check.status == Status::inconclusive)))
      found = &check;
  }
  return found;
}

}  // namespace

bool can_keep_ends(const Plan& plan, const Entry& entry) {
  constexpr double most_numbers = 2e6;
  const Sde& sde = entry.method->sde();
  return static_cast<double>(plan.paths) *
             static_cast<double>(32 + 4 * sde.initial_state().size() + entry.level * sde.noise().drivers) <
         most_numbers;
}

Course::Course(const Plan& plan, std::size_t entry, MethodResults& results, Judge& judge,
               const SavePoints& bounds, Remaker remake, const Runner& runner)
    : plan_(Evidence{plan, plan.entries[entry], results}.rerun(plan.entries[entry].level,
                                                               plan.inspections.size() - 1)),
      judge_(judge),
      bounds_(bounds),
      remake_(std::move(remake)),
      runner_(runner),
      first_steps_(plan.grid.steps),
      cohorts_{{0, plan.paths}} {
  plan_.grid = plan.grid;
  first_run_.inspected = results.inspected;
  first_run_.incidents = results.incidents;
  MethodResults& own = cohorts_[0].results;
  own.inspected = cut_down(results.inspected, plan_.entries[0].inspected_names().size());
  own.incidents = results.incidents;
  own.ends = std::exchange(results.ends, {});
  judge_.read_books(first_run_, runner_);
  this->judge();
}

double Course::work_of(std::size_t last_bound, Index paths) const {
  const auto whole = [&](Index steps, Index count) {
    return judge_.overhead() * counted_work(plan_.entries[0], {.grid = {.steps = steps}, .paths = count});
  };
  const Index steps = bounds_[last_bound].step;
  if (paths > plan_.paths) return whole(steps, paths - plan_.paths);
  double work = 0;
  for (const Cohort& cohort : cohorts_)
    work += whole(cohort.results.ends.empty() ? steps : steps - plan_.grid.steps, cohort.paths);
  // A violated exponent is run again with twice the substeps.
  return plan_.entries[0].method->is_continuous() && verdict_.status() == Status::violated ? 4 * work : work;
}

std::optional<Course::Leg> Course::leg_for(const Wish& wish, const Leeway& leeway, double work) const {
  const std::size_t now = plan_.inspections.size() - 1;
  if (wish.more == Wish::For::paths) {
    for (Index factor = growth; leeway.may_add_paths && factor > 1; factor /= 2) {
      if (const double cost = work_of(now, factor * plan_.paths); cost <= work)
        return Leg{now, factor * plan_.paths, cost};
    }
    return std::nullopt;
  }
  if (!leeway.may_lengthen) return std::nullopt;
  // Less than half as much again would change no slope.
  for (std::size_t last = bounds_.size() - 1; last > now && 2 * bounds_[last].step >= 3 * plan_.grid.steps;
       --last) {
    if (bounds_[last].step > (remake_ ? 2 : growth) * plan_.grid.steps || work_of(last, plan_.paths) > work)
      continue;
    if (has_schedules_until(plan_.entries[0].method->sde(), std::span(bounds_).subspan(now, last - now + 1)))
      return Leg{last, plan_.paths, work_of(last, plan_.paths)};
  }
  return std::nullopt;
}

std::optional<Course::Leg> Course::next_leg(const Leeway& leeway, double work_left) const {
  const Check* check = most_wanting(verdict_);
  if (check == nullptr) return std::nullopt;
  if (check->status == Status::inconclusive || check->wish.factor == infinity)
    return leg_for(check->wish, leeway, work_left);
  // A slope that looks decided gets a look further on, and a far one where that is cheap.
  const double share = plan_.grid.steps < 64 * first_steps_     ? 0.3
                       : plan_.grid.steps < 1024 * first_steps_ ? 0.02
                                                                : 0;
  return leg_for(check->wish, leeway, std::min(work_left, share * leeway.work - spent_));
}

void Course::advance(Cohort& cohort, const Plan& target) {
  Plan leg = target;
  leg.first_path = cohort.first_path;
  leg.paths = cohort.paths;
  Entry& entry = leg.entries[0];
  entry.keeps_ends = !remake_ && can_keep_ends(leg, entry);
  if (!cohort.results.ends.empty()) {
    entry.from = std::make_shared<const std::vector<Walker>>(std::move(cohort.results.ends));
    leg.inspections.erase(leg.inspections.begin(), leg.inspections.begin() + std::ssize(plan_.inspections));
  }
  MethodResults found = std::move(runner_(leg, fmt::format("{}: extending to t = {:.3g} with {} paths",
                                                           entry.name, leg.grid.end, target.paths))
                                      .methods[0]);
  if (entry.from) {
    append(found.inspected, cohort.results.inspected);
    found.inspected = std::move(cohort.results.inspected);
  }
  cohort.results = std::move(found);
}

void Course::run(const Leg& leg) {
  Plan target = plan_;
  target.grid = TimeGrid::of_steps(plan_.grid.start, plan_.grid.step_size, bounds_[leg.last_bound].step);
  target.inspections.assign_range(std::span(bounds_).first(leg.last_bound + 1));
  target.saves = {target.inspections.back()};
  target.paths = leg.paths;
  if (leg.paths > plan_.paths) {
    advance(cohorts_.emplace_back(plan_.paths, leg.paths - plan_.paths), target);
  } else {
    if (remake_)
      target.entries[0].method =
          judge_.watched(remake_(target.grid), target.entries[0].level, target.grid.end);
    for (Cohort& cohort : cohorts_) advance(cohort, target);
  }
  plan_ = std::move(target);
  spent_ += leg.work;
  judge();
}

void Course::judge() {
  MethodResults all;
  all.inspected = cohorts_[0].results.inspected;
  for (const Cohort& cohort : cohorts_) {
    if (cohort.first_path > 0) all.inspected.merge(cohort.results.inspected);
    for (const auto& [kind, incident] : cohort.results.incidents) all.incidents[kind].merge(incident);
  }
  if (first_run_.failed_paths() == 0 && failed_at_rest(all, plan_)) {
    // What was known before this leg stands.
    for (Check& check : verdict_.checks) check.wish = {};
    return;
  }
  // An inequality that is claimed on every step may fail on a later one.
  const std::size_t known = first_run_.incidents.size();
  for (const auto& [kind, incident] : all.incidents) {
    if (kind != incident::failed && kind != incident::unsolved)
      first_run_.incidents.try_emplace(kind, incident);
  }
  if (first_run_.incidents.size() > known) judge_.read_books(first_run_, runner_);

  const Evidence evidence{plan_, plan_.entries[0], all};
  const Trend trend =
      judge_.rated_quantity().empty() ? Trend{} : trend_of(evidence, window_mean_of(judge_.rated_quantity()));
  if (remake_ && !trend.windows.empty()) {
    if (ends_.end() == trend.end()) ends_.windows.pop_back();
    // A single window could catch a ripple at another phase in each run.
    const auto count = std::ranges::count_if(
        trend.windows, [&](const Trend::Window& window) { return 2 * window.end > trend.end(); });
    ends_.add(trend.end() / 2, trend.end(), infinity, trend.sums.bottomRows(count).colwise().sum(),
              trend.counts.bottomRows(count).colwise().sum());
  }
  verdict_ = judge_.verdict(plan_, plan_.entries[0], all, remake_ ? &ends_ : nullptr, runner_);
  if (plan_.grid.steps == first_steps_ && cohorts_.size() == 1) return;
  Extension& extension = verdict_.extension.emplace(plan_.grid.steps, plan_.paths, judge_.rated_quantity());
  for (const Trend::Window& window : trend.windows) extension.times.push_back(window.end);
  extension.means.assign_range(trend.means());
}

Verdict Course::verdict(const Leeway& leeway) const {
  Verdict verdict = verdict_;
  for (Check& check : verdict.checks) {
    const bool is_free = check.wish.more == Wish::For::length
                             ? leeway.may_lengthen
                             : check.wish.more == Wish::For::paths && leeway.may_add_paths;
    if (check.status != Status::inconclusive || check.wish.more == Wish::For::nothing) continue;
    const double work = judge_.overhead() * counted_work(plan_.entries[0], plan_) * check.wish.factor;
    if (is_free) {
      check.detail += fmt::format("; run.budget = {:.2g} should reach that",
                                  std::max(1.5 * work + leeway.work, 2 * leeway.work) / work_of_a_second);
    } else if (work > 10 * work_of_a_second) {
      check.detail += fmt::format(" (some {:.2g} seconds of work)", work / work_of_a_second);
    }
  }
  return verdict;
}

}  // namespace mirrorflow
