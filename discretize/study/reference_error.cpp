#include <mirrorflow/discretize/comparison.hpp>
#include <mirrorflow/discretize/study/reference_error.hpp>
#include <mirrorflow/sde/accuracy/jumps.hpp>
#include <mirrorflow/sde/accuracy/pilot.hpp>
#include <mirrorflow/sde/substeps.hpp>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

/// The reference aims at this share of the smallest distance.
constexpr double wanted_share = 0.1;
/// A distance this small beside the state is rounding, which no step mends.
constexpr double rounding_share = 1e-12;
constexpr Index watched_times = 8;

struct Measured {
  double error = not_a_number;  // at the last saved time
  double share = 0;             // of the smallest distance, at the end of the run or over all of it
};

double strong_order_of(const Entry& entry) {
  const Sde& sde = entry.method->sde();
  const double order = entry.method->integrator()->strong_order(sde.noise().kind);
  return has_jumps(sde) && !is_error_controlled(*entry.method) ? std::min(order, 0.5) : order;
}

/// The reference at `level`, then a better solution, then the methods that have a distance.
Plan pilot_of(const Plan& plan, std::size_t reference, int level) {
  const Entry& own = plan.entries[reference];
  const Sde& sde = own.method->sde();
  std::vector<Index> steps{plan.saves.back().step};
  for (const SavePoint& save : spaced_saves(plan.grid, watched_times, false)) steps.push_back(save.step);
  Plan pilot{.entries = {{own.name, own.method, level}, {own.name, own.method, level + 1}},
             .grid = plan.grid,
             .saves = saves_at_steps(plan.grid, steps),
             .paths = plan.increments ? 1 : (pilot_paths_for(sde) + 1) / 2,
             .seed = plan.seed,
             .quantiles = false,
             .increments = plan.increments};
  if (is_error_controlled(*own.method))
    pilot.entries[1] = {
        own.name, with_integrator(own.method, error_controlled(own.method->integrator()->tolerance() / 30)),
        level};
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    const Entry& entry = plan.entries[m];
    if (m != reference && has_distance(entry, own))
      pilot.entries.push_back({entry.name, entry.method, entry.level});
  }
  for (std::size_t m = 0; m < pilot.entries.size(); ++m) pilot.entries[m].derived = {distance_between(m, 1)};
  pilot.entries[1].derived = {position_size(1)};
  return pilot;
}

Measured measure(const Plan& pilot, Index last_saved_step, const Runner& runner) {
  const Results results = runner(pilot, pilot.entries[0].name + ": measuring its own error");
  const std::size_t saves = pilot.saves.size();
  // At the end, and on average, at the pilot's own times.
  const std::vector<SavePoint> own = spaced_saves(pilot.grid, watched_times, false);
  const auto sizes = [&](std::size_t m, const char* quantity) {
    std::array<double, 2> found{results.methods[m].last(quantity).mean, 0};
    for (std::size_t k = 0; k < saves; ++k) {
      if (std::ranges::count(own, pilot.saves[k].step, &SavePoint::step) > 0)
        found[1] += results.methods[m].at(k, quantity).mean;
    }
    return found;
  };
  // The finer solution has a part of the error too. At order 1/2 that part is independent of the rest.
  const double order = strong_order_of(pilot.entries[0]);
  const double factor = order < 1 ? std::sqrt(2.0) : 1 / (1 - std::pow(2.0, -order));
  const std::array<double, 2> error = sizes(0, "distance");
  const std::array<double, 2> state = sizes(1, "_size");
  const auto last = std::ranges::find(pilot.saves, last_saved_step, &SavePoint::step) - pilot.saves.begin();
  const Moments& at_last = results.methods[0].at(last, "distance");
  const bool is_rounding = at_last.mean <= rounding_share * results.methods[1].at(last, "_size").mean;
  Measured measured{at_last.count == 0 ? not_a_number : is_rounding ? 0 : factor * at_last.mean};
  for (std::size_t m = 2; m < pilot.entries.size(); ++m) {
    if (results.methods[m].failed_paths() == pilot.paths) continue;
    const std::array<double, 2> distance = sizes(m, "distance");
    for (const int k : {0, 1}) {
      if (error[k] > rounding_share * state[k])
        measured.share = std::max(measured.share, factor * error[k] / distance[k]);
    }
  }
  return measured;
}

double work_of(const Plan& plan) {
  double work = 0;
  for (const Entry& entry : plan.entries) work += counted_work(entry, plan);
  return work;
}

}  // namespace

ReferenceChoice refine_reference(const Plan& plan, std::size_t reference, bool may_refine,
                                 const Runner& runner) {
  const Entry& own = plan.entries[reference];
  const Plan first = pilot_of(plan, reference, own.level);
  if (first.entries.size() == 2 || own.level == max_level) return {own.level};
  const Index last_step = plan.saves.back().step;
  Measured measured = measure(first, last_step, runner);
  ReferenceChoice choice{own.level, measured.error};
  if (!may_refine || is_error_controlled(*own.method)) return choice;

  const double most_work = std::max(2 * usual_pilot_work, 16 * work_of(plan));
  const auto affordable = [&](int level) {
    return level <= max_automatic_level && counted_work({own.name, own.method, level}, plan) <= most_work &&
           work_of(pilot_of(plan, reference, level)) <= most_work;
  };
  // Independent errors add in squares, so at order 1/2 twice the share does as little harm.
  const double order = strong_order_of(own);
  const double wanted = order < 1 ? 1.5 * wanted_share : wanted_share;
  while (measured.share > wanted) {
    const int needed = choice.level + static_cast<int>(std::min(
                                          20.0, std::ceil(std::log2(measured.share / wanted) / order)));
    // Once finer steps have been seen to help, the order tells the rest.
    const bool foreseen = choice.level > own.level && needed <= choice.level + 2;
    int level = std::min(needed, choice.level + 3);
    while (level > choice.level && !affordable(level)) --level;
    if (level == choice.level) break;
    if (foreseen) return {level, choice.error * std::exp2(order * (choice.level - level))};
    const Measured finer = measure(pilot_of(plan, reference, level), last_step, runner);
    // Under chaos no step brings the paths together.
    if (finer.share > 0.8 * measured.share && !(finer.error < 0.8 * measured.error)) break;
    measured = finer;
    choice = {level, finer.error};
  }
  return choice;
}

}  // namespace mirrorflow
