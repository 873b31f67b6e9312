#include <mirrorflow/discretize/study/order_search.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

/// An interval this narrow holds at most one multiple of 1/2, with room to spare.
constexpr double decided_width = 0.4;
constexpr double widest_reported = 2;
/// An estimate that is not close to the usual order gets at least this much work, to show a turn at shorter
/// steps.
constexpr double scrutiny_work = 0.25 * work_of_a_second;
constexpr Index fewest_added_paths = 64;
constexpr Index fewest_rungs = 3;

}  // namespace

OrderSearch::OrderSearch(StepLadder ladder, SolutionScale scale, double first_work)
    : ladder_(std::move(ladder)), scale_(scale), work_(first_work) {
  refit();
}

void OrderSearch::refit() {
  first_stable_ = ladder_.rungs().begin()->first;
  for (const auto& [level, rung] : ladder_.rungs()) {
    const double failed_share = 1 - rung.change.count / static_cast<double>(rung.paths);
    // A change far beyond the solution's own size is a blow-up, and says nothing of the order.
    if (failed_share > 2 * scale_.failed_share || rung.change.count == 0 ||
        !(std::abs(rung.change.mean) + rung.change.deviation() < 100 * scale_.size))
      first_stable_ = level + 1;
  }
  changes_ = ladder_.changes(first_stable_, rounding());
  order_ = {};
  is_stalled_ = false;
  const Index count = changes_.means.size();
  if (count < fewest_rungs || is_exact()) return;
  if (knows_its_noise()) {
    order_ = limiting_order(changes_);
    // As under chaos, or at steps too long for a stiff drift. That slope is not the method's order.
    is_stalled_ = order_.fitted < 0.1 ||
                  (ladder_.kind() == ErrorKind::strong && changes_.means[count - 1] > 0.1 * scale_.size &&
                   order_.high < ladder_.usual_order());
    if (is_stalled_) order_ = {};
  } else if (ladder_.kind() == ErrorKind::strong) {
    order_.fitted = -fitted_slope(Vector::LinSpaced(count, 1, static_cast<double>(count)),
                                  changes_.means.unaryExpr([](double mean) { return std::log2(mean); }),
                                  Vector::Ones(count));
  }
}

double OrderSearch::gap_to_usual() const {
  return std::max(order_.low - ladder_.usual_order(), ladder_.usual_order() - order_.high);
}

/// Under noise, no run tells a term that cancels from one with a tiny coefficient.
bool OrderSearch::usual_may_be_hidden() const {
  return ladder_.is_noisy() && ladder_.is_integrator() && order_.low > ladder_.usual_order();
}

double OrderSearch::excess_width() const {
  if (!(width() < widest_reported)) return widest_reported / decided_width;
  if (gap_to_usual() <= 0) return width() / decided_width;
  // Slopes drift slowly on their way to the usual order, so another must be some widths away from it. Fewer
  // do where the interval will hold both.
  const double widths_apart = usual_may_be_hidden() ? 1 : 2;
  const double from_middle = gap_to_usual() + width() / 2;
  return width() / std::min(decided_width, from_middle / (widths_apart + 0.5));
}

bool OrderSearch::is_near_rounding() const {
  return !ladder_.is_noisy() && changes_.means.size() >= fewest_rungs &&
         changes_.means.tail(2).cwiseAbs().maxCoeff() < 100 * rounding();
}

bool OrderSearch::is_exact() const {
  Index beyond_rounding = 0;
  for (Index k = 0; k < changes_.means.size(); ++k)
    beyond_rounding += std::abs(changes_.means[k]) + std::sqrt(changes_.covariance(k, k)) > 10 * rounding();
  return changes_.means.size() >= fewest_rungs && beyond_rounding < fewest_rungs;
}

double OrderSearch::first_bound() const {
  return std::abs(changes_.means[0]) + 2 * std::sqrt(changes_.covariance(0, 0));
}

bool OrderSearch::is_open() const {
  // It would take 10^12 paths for so small an error to matter beside the noise of the mean.
  const bool is_negligible = changes_.means.size() >= fewest_rungs && changes_.last_clear() < 0 &&
                             first_bound() < 1e-6 * scale_.deviation;
  if (is_spent_ || is_exact() || is_negligible || is_near_rounding()) return false;
  const bool is_unusual = std::abs(order_.fitted - ladder_.usual_order()) > 0.05;
  return !is_decided() || (is_unusual && work_ < scrutiny_work);
}

int OrderSearch::first_rung_below(int last) const {
  // Longer steps than these add little. No rung may be skipped, though.
  return std::min(std::max(first_stable_, last - 5), last_rung() + 1);
}

Index OrderSearch::paths_for(int last, double work) const {
  const auto cost = [&](Index paths) { return ladder_.work(first_rung_below(last), last, paths); };
  constexpr Index many = 1 << 16;
  const double most = std::min(work / cost(many) * many, 1e-3 * max_paths);
  auto paths = static_cast<Index>(most) / path_groups * path_groups;
  // Narrow tiles cost more for each path.
  while (paths > 0 && cost(paths) > work) paths = paths * 7 / 8 / path_groups * path_groups;
  return paths;
}

/// The shortest step whose change this work should measure well: shorter ones have less bias, and more
/// noise. This only places the new paths. The fit takes every rung.
int OrderSearch::rung_to_measure(double work) const {
  const double precision = ladder_.kind() == ErrorKind::strong ? 0.04 : 0.1;
  const double fall = std::exp2(-(std::isfinite(order_.fitted) ? std::clamp(order_.fitted, 0.5, 2.0) : 1));
  int chosen = std::min(first_stable_ + 3, max_level - 1);
  double change = 0;
  double relative_noise = infinity;
  for (int level = first_stable_; level <= std::min(last_rung() + 2, max_level - 1); ++level) {
    if (level <= last_rung()) {
      const Moments& seen = ladder_.rungs().at(level).change;
      const double margin = 2 * seen.standard_error();
      change = std::abs(seen.mean) > 2 * margin ? std::abs(seen.mean)
                                                : std::min(fall * change, std::abs(seen.mean) + margin);
      relative_noise = seen.deviation() / change;
    }
    const double needed = std::max<double>(fewest_added_paths, std::pow(relative_noise / precision, 2));
    if (level > chosen && static_cast<double>(paths_for(level, work)) >= needed) chosen = level;
  }
  return chosen;
}

void OrderSearch::add_step(double& budget, const Runner& runner) {
  const int level = last_rung() + 1;
  const double work = level < max_level ? ladder_.work(level, level, 1) : infinity;
  is_spent_ = work > budget;
  if (is_spent_) return;
  ladder_.add_paths(level, level, 1, runner);
  budget -= work;
  work_ += work;
  refit();
}

void OrderSearch::extend(double& budget, const Runner& runner) {
  if (!ladder_.is_noisy()) return add_step(budget, runner);
  double work = std::min(budget, std::max(work_, 0.02 * work_of_a_second));
  const int last = rung_to_measure(work);
  const int first = first_rung_below(last);
  work = std::min(budget, std::max(work, ladder_.work(first, last, fewest_added_paths)));
  const Index paths = first <= last ? paths_for(last, work) : 0;
  is_spent_ = paths < fewest_added_paths || work < work_ / 16;
  if (is_spent_) return;
  work = ladder_.work(first, last, paths);
  ladder_.add_paths(first, last, paths, runner);
  budget -= work;
  work_ += work;
  refit();
}

Estimate OrderSearch::order() const {
  if (width() > widest_reported) return {};
  if (!(gap_to_usual() > 0) || (is_decided() && !usual_may_be_hidden())) return order_;
  const double usual = ladder_.usual_order();
  return {order_.fitted, std::min(order_.low, usual), std::max(order_.high, usual)};
}

std::string OrderSearch::advice(const Leeway& leeway) const {
  if (is_near_rounding()) return "the changes reach rounding too soon; try a larger dt";
  if (last_rung() + 1 >= max_level) return "try a smaller dt";
  if (ladder_.is_noisy() && !leeway.may_add_paths) return "leave out run.paths, and it adds paths and steps";
  // Halving the width takes half the step, and four times the paths where the noise does not fall with it.
  const double needed = std::max(leeway.work, work_) * 4 *
                        std::pow(std::min(excess_width(), widest_reported / decided_width), 3) /
                        work_of_a_second;
  const double digit = std::pow(10, std::floor(std::log10(needed)));
  return fmt::format("the budget is spent; try run.budget = {:g}", std::ceil(needed / digit) * digit);
}

std::string OrderSearch::note(const Leeway& leeway) const {
  std::vector<std::string> parts;
  // The weak ladder's longest steps are not the user's.
  if (const int unstable = first_stable_ - ladder_.rungs().begin()->first;
      unstable > 0 && (ladder_.kind() == ErrorKind::strong || changes_.means.size() < fewest_rungs))
    parts.push_back(fmt::format("unstable at the {} longest steps, which are left out", unstable));
  if (is_exact()) {
    parts.emplace_back("exact to rounding");
  } else if (changes_.means.size() < fewest_rungs) {
    parts.emplace_back("try a smaller dt");
  } else if (!knows_its_noise()) {
    parts.emplace_back("too few paths for an interval");
  } else if (changes_.last_clear() < 0 && ladder_.kind() == ErrorKind::weak) {
    parts.push_back(fmt::format(
        "zero, or lost in sampling noise: halving a step of {:.2g} changes the mean by less than {:.2g}; {}",
        ladder_.step_size(first_stable_), first_bound(),
        leeway.may_add_paths ? "another quantity may show an order" : advice(leeway)));
  } else if (is_stalled_) {
    parts.push_back(
        fmt::format("inconclusive: the changes hardly fall down to a step of {:.2g}, as under chaos or "
                    "stiffness; try a shorter run or a smaller dt",
                    ladder_.step_size(last_rung())));
  } else if (!is_decided()) {
    parts.push_back("inconclusive: " + advice(leeway));
  } else if (usual_may_be_hidden()) {
    parts.push_back(fmt::format(
        "[{:.2f}, {:.2f}] down to a step of {:.2g}, but the usual {:g} may return below that", order_.low,
        order_.high, ladder_.step_size(first_stable_ + static_cast<int>(changes_.last_clear())),
        ladder_.usual_order()));
  } else if (order_.high < ladder_.usual_order()) {
    parts.push_back(fmt::format("below the usual {:g}", ladder_.usual_order()));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

OrderEvidence OrderSearch::evidence() const {
  OrderEvidence evidence{ladder_.paths(), {}};
  for (const auto& [level, rung] : ladder_.rungs()) {
    if (level >= first_stable_) evidence.halvings.push_back({ladder_.step_size(level), rung.change});
  }
  return evidence;
}

void extend_searches(std::span<OrderSearch> searches, double budget, const Runner& runner) {
  for (;;) {
    OrderSearch* next = nullptr;
    for (OrderSearch& search : searches) {
      if (search.is_open() && (next == nullptr || search.work() < next->work())) next = &search;
    }
    if (next == nullptr) return;
    next->extend(budget, runner);
  }
}

}  // namespace mirrorflow
