#include <mirrorflow/discretize/comparison.hpp>
#include <mirrorflow/discretize/study/antithetic.hpp>
#include <mirrorflow/discretize/study/martingale_control.hpp>
#include <mirrorflow/discretize/study/step_ladder.hpp>
#include <mirrorflow/sde/accuracy/pilot.hpp>
#include <mirrorflow/sde/run/cut_steps.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace mirrorflow {

StepLadder::StepLadder(const Entry& studied, const Plan& plan, ErrorKind kind, std::string weak_quantity)
    : name_(studied.name),
      kind_(kind),
      weak_quantity_(std::move(weak_quantity)),
      plan_{.grid = plan.grid,
            .saves = {{plan.grid.steps, plan.grid.end}},
            .seed = plan.seed,
            .quantiles = false},
      either_side_{studied.method} {
  const Method& method = *studied.method;
  const NoiseKind noise = method.sde().noise().kind;
  if (kind == ErrorKind::strong || noise == NoiseKind::none) return;
  either_side_.push_back(on_negated_noise(studied.method));
  // Under additive noise the leading error of a rule without areas is odd in the difference of the halves.
  if (noise == NoiseKind::additive && !method.uses_area() && switches_in_time(method, plan.grid).empty())
    fine_side_ = {on_exchanged_noise(studied.method, false), on_exchanged_noise(studied.method, true)};
}

double StepLadder::usual_order() const {
  const NoiseKind noise = either_side_[0]->sde().noise().kind;
  const std::shared_ptr<const Integrator> euler = euler_maruyama();
  const Integrator& rule = is_integrator() ? *either_side_[0]->integrator() : *euler;
  const double strong = rule.strong_order(noise);
  if (kind_ == ErrorKind::strong) return strong;
  // Stages that lie sqrt(h) apart leave half powers in the mean, unless the noise is additive.
  return std::min(rule.strong_order(NoiseKind::none),
                  noise <= NoiseKind::additive ? 2 * strong : std::max(strong, 1.0));
}

bool StepLadder::is_controlled() const {
  return either_side_[0]->outputs().quantities.back() == control_quantity;
}

void StepLadder::attach(Plan& plan, std::size_t coarse, std::size_t fine) const {
  attach(plan, std::vector{coarse}, std::vector{fine});
}

void StepLadder::attach(Plan& plan, const std::vector<std::size_t>& coarse,
                        const std::vector<std::size_t>& fine) const {
  Entry& entry = plan.entries[coarse[0]];
  entry.grouped.push_back(change_name());
  if (kind_ == ErrorKind::strong) {
    entry.derived.push_back({change_name(), distance_between(coarse[0], fine[0]).compute});
    return;
  }
  const std::vector<std::string> names = entry.method->outputs().quantities;
  const Index column = std::ranges::find(names, weak_quantity_) - names.begin();
  const Index control = is_controlled() ? std::ssize(names) - 1 : -1;
  const auto mean_of = [=](const std::vector<std::size_t>& copies, const Snapshot& snapshot) -> Lanes {
    Lanes sum = Lanes::Zero(snapshot.quantities[0].rows());
    for (const std::size_t copy : copies) {
      sum += snapshot.quantities[copy].col(column);
      if (control >= 0) sum -= snapshot.quantities[copy].col(control);
    }
    return sum / static_cast<double>(copies.size());
  };
  entry.derived.push_back({change_name(), [=](const Snapshot& snapshot) -> Lanes {
                             return mean_of(coarse, snapshot) - mean_of(fine, snapshot);
                           }});
}

void StepLadder::absorb(int level, const MethodResults& coarse, Index paths) {
  Rung& rung = rungs_[level];
  const auto& [sums, counts] = coarse.groups.at(change_name());
  rung.change.merge(coarse.last(change_name()));
  for (Index group = 0; group < path_groups; ++group) {
    rung.group_sums[group] += sums(sums.rows() - 1, group);
    rung.group_counts[group] += counts(sums.rows() - 1, group);
  }
  rung.paths += paths;
  plan_.first_path = std::max(plan_.first_path, rung.paths);
}

Plan StepLadder::plan_of(int first, int last, Index paths) const {
  Plan plan = plan_;
  plan.paths = paths;
  std::vector<std::size_t> coarse;
  for (int level = first; level <= last + 1; ++level) {
    std::vector<std::size_t> copies;
    const auto add = [&](const std::vector<std::shared_ptr<const Method>>& methods) {
      for (const auto& method : methods) {
        copies.push_back(plan.entries.size());
        plan.entries.push_back({fmt::format("{} {}", name_, plan.entries.size()), method, level});
      }
    };
    add(either_side_);
    if (level > first) {
      add(fine_side_);
      attach(plan, coarse, copies);
    }
    coarse = copies;
    coarse.resize(either_side_.size());
  }
  return plan;
}

void StepLadder::add_paths(int first, int last, Index paths, const Runner& runner) {
  const Plan plan = plan_of(first, last, paths);
  const Results results =
      runner(plan, fmt::format("{} order of {}", kind_ == ErrorKind::strong ? "strong" : "weak", name_));
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    if (!plan.entries[m].grouped.empty()) absorb(plan.entries[m].level, results.methods[m], paths);
  }
  if (is_noisy()) plan_.first_path = plan.first_path + paths;
}

double StepLadder::work(int first, int last, Index paths) const {
  const Plan plan = plan_of(first, last, paths);
  // Starting and measuring a tile count too, where the steps are few.
  constexpr double steps_of_overhead = 8;
  // Sde::work has a plain draw, and not the halving of a step's noise.
  constexpr double work_of_bridging = 4;
  const double bridging =
      work_of_bridging * static_cast<double>(paths * either_side_[0]->sde().noise().drivers);
  const double effort = is_controlled() ? control_effort : 1;
  double total = 0;
  for (const Entry& entry : plan.entries) {
    const double substeps = std::ldexp(static_cast<double>(plan.grid.steps), entry.level);
    total += (effort * counted_work(entry, plan) + bridging * substeps) * (1 + steps_of_overhead / substeps);
  }
  return total;
}

Changes StepLadder::changes(int first, double rounding) const {
  std::vector<const Rung*> used;
  for (auto rung = rungs_.lower_bound(first); rung != rungs_.end(); ++rung) used.push_back(&rung->second);
  const Index count = std::ssize(used);
  Changes changes{Vector(count), Matrix(count, count), is_noisy() && kind_ == ErrorKind::strong ? 0.5 : 1,
                  std::ldexp(static_cast<double>(plan_.grid.steps), first)};
  std::vector<Vector> spreads;  // each rung's deviations over the groups, scaled to its standard error
  for (Index k = 0; k < count; ++k) {
    const Moments& change = used[k]->change;
    changes.means[k] = change.mean;
    const double error = is_noisy() && change.count > 1
                             ? change.standard_error() * student_threshold(0.025, change.count - 1) / 1.96
                             : 0;
    spreads.emplace_back((used[k]->group_sums - change.mean * used[k]->group_counts).normalized() * error);
  }
  // Correlations from few groups are rough, and would be taken for knowledge.
  const double groups = static_cast<double>(std::min(paths(), path_groups));
  const double trust = std::max(0.0, 1 - static_cast<double>(count) / groups);
  for (Index k = 0; k < count; ++k) {
    for (Index l = 0; l < count; ++l)
      changes.covariance(k, l) = spreads[k].dot(spreads[l]) * (k == l ? 1 : trust);
    changes.covariance(k, k) += rounding * rounding;
  }
  return changes;
}

}  // namespace mirrorflow
