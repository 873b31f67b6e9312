#include <mirrorflow/discretize/verify/course.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <algorithm>
#include <deque>

namespace mirrorflow {

namespace {

/// The plan's inspections, and after them those of runs up to a million times as long.
SavePoints bounds_of(const Plan& plan) {
  constexpr int each_doubling = 20;
  SavePoints bounds = plan.inspections;
  for (int k = 1; k <= 20 * each_doubling; ++k) {
    const double step =
        std::round(static_cast<double>(plan.grid.steps) * std::exp2(static_cast<double>(k) / each_doubling));
    const double time = std::fma(step, plan.grid.step_size, plan.grid.start);
    if (step > max_steps || !(plan.grid.step_size > 1e3 * epsilon * std::abs(time))) break;
    if (step > static_cast<double>(bounds.back().step)) bounds.push_back({static_cast<Index>(step), time});
  }
  return bounds;
}

/// The method that has had least goes first, so that one which cannot be decided does not starve the others.
void extend(std::deque<Course>& courses, const Leeway& leeway) {
  for (double left = leeway.work;;) {
    Course* chosen = nullptr;
    std::optional<Course::Leg> best;
    for (Course& course : courses) {
      const std::optional<Course::Leg> leg = course.next_leg(leeway, left);
      if (!leg || (best && chosen->spent() + best->work <= course.spent() + leg->work)) continue;
      chosen = &course;
      best = leg;
    }
    if (!best) return;
    chosen->run(*best);
    left -= best->work;
  }
}

/// How far a step may move the optimum by what is left of noise that cancels, as in G(x) - G(x0).
double rounding_of_noise(const Sde& sde, const TimeGrid& grid) {
  const MirrorFlow* flow = sde.as_flow();
  if (flow == nullptr || !flow->definition().noise.sigma || !flow->problem().has_smoothness()) return 0;
  const double variance =
      flow->definition().noise.sigma->variances(grid.start, flow->problem().start()).maxCoeff();
  return epsilon * std::sqrt(variance * flow->definition().delta / grid.step_size) /
         flow->problem().smoothness();
}

void check_names(const Plan& plan, const Claims& claims) {
  std::vector<std::string> known;
  known.reserve(plan.entries.size());
  for (const Entry& entry : plan.entries) known.push_back(entry.name);
  for (const auto& claim : claims.energies) {
    if (std::ranges::find(known, claim.first) == known.end())
      refuse("an energy is claimed for \"{}\", and the plan has no such method; {}", claim.first,
             suggestion(claim.first, known));
  }
}

}  // namespace

Status Verification::status() const {
  Status worst = Status::not_applicable;
  for (const auto& entry : verdicts) worst = std::max(worst, entry.second.status());
  return worst;
}

Verification verify(Plan plan, const Claims& claims, const Runner& runner) {
  constexpr Index inspection_count = 200;
  plan.check();
  check_names(plan, claims);
  plan.inspections = spaced_saves(plan.grid, inspection_count, plan.grid.start > 0);
  const SavePoints bounds = bounds_of(plan);
  Leeway leeway = claims.leeway;
  // A run cannot go on from a step that was cut short.
  leeway.may_lengthen &= std::abs(plan.grid.length(plan.grid.steps - 1) / plan.grid.step_size - 1) < 1e-6;
  std::map<const Problem*, Resolution> resolutions{{nullptr, {}}};
  std::deque<Judge> judges;
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    Entry& entry = plan.entries[m];
    const Problem* problem = entry.method->sde().problem_if_any();
    if (problem != nullptr && resolutions.try_emplace(problem, *problem).second)
      resolutions[problem].point += rounding_of_noise(entry.method->sde(), plan.grid);
    judges.emplace_back(plan, m, claims, resolutions[problem], bounds).instrument(plan);
    entry.keeps_ends = leeway.may_lengthen && !judges[m].rated_quantity().empty() &&
                       !claims.remakers.contains(entry.name) && can_keep_ends(plan, entry);
  }
  if (std::ranges::none_of(judges, &Judge::has_checks)) {
    refuse(
        "there is nothing to verify: no method here has the flow's energy. List a scheme or an integrator of "
        "a flow, or give an energy (sde.lyapunov or claim.energy) or claim.exponent");
  }
  Verification verification{runner(plan, "verifying"), {}};
  std::vector<MethodResults>& results = verification.results.methods;
  parallel_for(judges.size(), [&](std::size_t m) { judges[m].look_beyond(results[m]); });
  std::deque<Course> courses;
  std::vector<std::string> names;
  for (std::size_t m = 0; m < judges.size(); ++m) {
    if (!judges[m].has_checks()) continue;
    const std::string& name = names.emplace_back(plan.entries[m].name);
    courses.emplace_back(plan, m, results[m], judges[m], bounds,
                         claims.remakers.contains(name) ? claims.remakers.at(name) : Remaker(), runner);
  }
  extend(courses, leeway);
  for (std::size_t k = 0; k < names.size(); ++k) verification.verdicts[names[k]] = courses[k].verdict(leeway);
  return verification;
}

}  // namespace mirrorflow
