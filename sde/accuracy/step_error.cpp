#include <mirrorflow/sde/accuracy/diagnosis.hpp>
#include <mirrorflow/sde/accuracy/jumps.hpp>
#include <mirrorflow/sde/accuracy/pilot.hpp>
#include <mirrorflow/sde/accuracy/step_error.hpp>
#include <mirrorflow/sde/accuracy/time_features.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

namespace mirrorflow {

namespace {

constexpr double share_of_the_run = 0.04;
constexpr double least_work = 5e6;
constexpr double most_work_for_bands = 10 * least_work;
constexpr Index least_paths = 16;
constexpr Index most_paths = 4096;

/// A row for each quantity, with the two columns of StepErrors.
using Errors = Eigen::ArrayX2d;

/// At the one saved time; NaN where no path has both values.
Errors apart(const Sample& first, const Sample& second) {
  Errors errors = Errors::Constant(first.paths[0].rows(), 2, not_a_number);
  for (Index q = 0; q < errors.rows(); ++q) {
    const Moments difference = paired_difference(first.at(q, 0), second.at(q, 0));
    const double chance = difference.standard_error();
    if (difference.count > 0)
      errors.row(q) << std::hypot(difference.mean, chance), std::abs(difference.mean) - 4 * chance;
  }
  return errors;
}

class Estimator {
 public:
  Estimator(const Entry& entry, const Plan& plan, const Runner& runner)
      : entry_{entry.name, entry.method, entry.level},
        runner_(runner),
        pilot_{.grid = plan.grid, .saves = {plan.saves.back()}, .seed = plan.seed},
        most_paths_(std::clamp(static_cast<Index>(std::bit_floor(static_cast<std::size_t>(plan.paths))),
                               4 * least_paths, most_paths)),
        budget_(std::max(least_work, share_of_the_run * counted_work(entry, plan))) {}

  /// Against an error-controlled solution, which needs none of the run's many steps.
  std::optional<Errors> without_noise(const MethodResults& results) {
    const Sde& sde = entry_.method->sde();
    const double own_tolerance = entry_.method->integrator()->tolerance();
    // The solver of `reference` is checked by a looser one, at about the cost of its own run.
    const double work =
        own_tolerance > 0 ? std::max(budget_, 2 * results.gradient_calls * sde.work(1)) : budget_;
    Entry solver{entry_.name,
                 with_integrator(entry_.method,
                                 error_controlled(own_tolerance > 0 ? 10 * own_tolerance : 1e-9, work))};
    Plan pilot = pilot_;
    const double span = pilot.saves[0].time - pilot.grid.start;
    const double steps = std::clamp(std::floor(work / (40 * sde.work(1))), 1.0,
                                    static_cast<double>(std::min<Index>(pilot.grid.steps, 997)));
    pilot.grid = TimeGrid::until(pilot.grid.start, span / steps, pilot.saves[0].time);
    pilot.saves = {{pilot.grid.steps, pilot.grid.end}};
    std::vector<double> moves;
    for (const std::string& name : sde.outputs().quantities)
      moves.push_back(10 * std::max(std::abs(results.at(0, name).mean), std::abs(results.last(name).mean)) /
                      steps);
    const int for_bands = halvings_to_see_bands(sde, moves, false);
    if (for_bands > 0 &&
        std::ldexp(40 * steps * sde.work(1), for_bands) > std::max(work, most_work_for_bands))
      return Errors::Constant(std::ssize(moves), 2, not_a_number);
    solver.level = std::max(level_that_sees_time(sde, pilot.grid), for_bands);
    const Sample truth = samples_of({solver}, pilot, runner_, stage())[0];
    if (truth.failed.paths > 0) return std::nullopt;
    return Errors::NullaryExpr(truth.paths[0].rows(), 2, [&](Index q, Index /*column*/) {
      const Moments& own = results.last(results.quantity_names[q]);
      return own.count > 0 ? std::abs(own.mean - truth.paths[0](q, 0)) : not_a_number;
    });
  }

  /// Against half the step, and against the witness for what both steps get wrong alike.
  std::optional<Errors> by_halving() {
    const NoiseKind noise = entry_.method->sde().noise().kind;
    if (entry_.level + 2 > max_level || is_error_controlled(*entry_.method)) return std::nullopt;
    std::vector<Entry> entries{entry_, {entry_.name, entry_.method, entry_.level + 1}};
    if (noise != NoiseKind::sampled && !pilot_.saves[0].between_steps)
      entries.push_back(
          {entry_.name, witness_of(entry_.method),
           std::max(entry_.level, level_that_sees_time(entry_.method->sde(), pilot_.grid)) + 1});
    const auto affordable = [&] {
      double work = 0;
      for (const Entry& entry : entries) work += counted_work(entry, pilot_);
      return work <= budget_;
    };
    const Index fewest = noise == NoiseKind::none ? 1 : least_paths;
    for (pilot_.paths = noise == NoiseKind::none ? 1 : most_paths_; !affordable(); pilot_.paths /= 2) {
      if (pilot_.paths == fewest) return std::nullopt;
    }
    const std::vector<Sample> pair = samples_of({entries[0], entries[1]}, pilot_, runner_, stage());
    const Sample& own = pair[0];
    // Halving the step halves an error of first order.
    Errors errors = 2 * apart(own, pair[1]);
    if (entries.size() == 2) return errors;
    const Sample witness = samples_of({entries[2]}, pilot_, runner_, stage())[0];
    const Errors seen = apart(own, witness);
    if (witness.failed.paths <= own.failed.paths) return (seen > errors).select(seen, errors);
    return without_witness(errors, pair[1]);
  }

 private:
  /// The step is too long for an explicit rule, so halving it may well not halve the error.
  Errors without_witness(Errors errors, const Sample& half) const {
    if (hides_a_mode(entry_, pilot_)) return Errors::Constant(errors.rows(), 2, infinity);
    const Errors next = apart(
        half, samples_of({{entry_.name, entry_.method, entry_.level + 2}}, pilot_, runner_, stage())[0]);
    for (Index q = 0; q < errors.rows(); ++q) {
      const Eigen::ArrayXd values = half.at(q, 0);
      const bool is_rounding = next(q, 0) < 1e-9 * std::sqrt(values.square().mean());
      if (next(q, 1) > 0 && 2 * next(q, 0) > 0.8 * errors(q, 0) && !is_rounding) errors.row(q) = infinity;
    }
    return errors;
  }

  std::string stage() const { return entry_.name + ": estimating the step error"; }

  Entry entry_;
  const Runner& runner_;
  Plan pilot_;
  Index most_paths_;
  double budget_;
};

}  // namespace

StepErrors estimate_step_errors(const Entry& entry, const Plan& plan, const MethodResults& results,
                                const Runner& runner) {
  const Index count = std::ssize(entry.method->sde().outputs().quantities);
  Estimator estimator(entry, plan, runner);
  std::optional<Errors> found;
  if (plan.saves.back().time <= plan.grid.start) found = Errors::Zero(count, 2);
  const bool can_tell = !why_error_is_unknown(entry.method->sde());
  if (!found && can_tell && entry.method->sde().noise().kind == NoiseKind::none)
    found = estimator.without_noise(results);
  if (!found && can_tell && !plan.increments) found = estimator.by_halving();
  const Errors errors = found.value_or(Errors::Constant(count, 2, not_a_number));
  return {{errors.col(0).begin(), errors.col(0).end()}, {errors.col(1).begin(), errors.col(1).end()}};
}

}  // namespace mirrorflow
