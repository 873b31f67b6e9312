#include <mirrorflow/sde/accuracy/discrepancy.hpp>
#include <mirrorflow/sde/accuracy/jumps.hpp>
#include <mirrorflow/sde/accuracy/time_features.hpp>
#include <mirrorflow/sde/substeps.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

namespace mirrorflow {

namespace {

/// The share of the allowed error at which the pilot stops: a change between levels only estimates an error.
constexpr double margin = 0.6;
/// The user's saved times may ask for more than the pilot's own, but a mean that is saved only where it is
/// zero has no scale, so they cannot ask without end.
constexpr int most_levels_for_saves = 6;
/// A level that costs less than this is run, and not predicted.
constexpr double trifling_work = 5e7;

const Discrepancy nothing_known{.bound = infinity, .certain = infinity, .substantial = infinity};

int halvings_to(double target, double excess) {
  return excess <= target ? 0 : static_cast<int>(std::min(60.0, std::ceil(std::log2(excess / target))));
}

class Search {
 public:
  Search(const Entry& entry, const Plan& full, const Runner& runner, const PilotOptions& options)
      : options_(options),
        entry_{entry.name, entry.method, level_that_sees_time(entry.method->sde(), full.grid)},
        full_(full),
        runner_(runner),
        noise_(entry.method->sde().noise().kind),
        yardstick_(*entry.method, full),
        pilot_{.grid = full.grid,
               .saves = yardstick_.times(),
               .paths = pilot_paths_for(entry.method->sde()),
               .seed = full.seed} {
    // A large problem gets as many levels as it is likely to need, however long they take.
    work_left_ = options.most_work * std::max(1.0, 256 * counted_work(entry_, pilot_) / usual_pilot_work);
  }

  SubstepChoice choose() {
    if (why_error_is_unknown(entry_.method->sde())) return {.level = entry_.level, .settled = false};
    SubstepChoice first = choose_from_here();
    // A step of the grid moves a state by less than its allowed error, a hundredth of its size.
    const int level =
        halvings_to_see_bands(entry_.method->sde(), found_.allowed, !is_error_controlled(*entry_.method));
    if (!first.settled || level <= first.level) return first;
    entry_.level = std::min(level, max_automatic_level);
    if (level > max_automatic_level || 4 * counted_work(entry_, pilot_) > work_left_)
      return {.level = first.level, .settled = false, .at_narrow_band = true};
    found_ = nothing_known;
    steady_levels_ = 0;
    return choose_from_here();
  }

 private:
  SubstepChoice choose_from_here() {
    if (is_error_controlled(*entry_.method)) return against_looser_solver();
    if (noise_ == NoiseKind::none && !find_truth()) return unsettled(*truth_);
    std::optional<Sample> coarse;
    for (;; ++entry_.level) {
      const Sample fine = run({entry_})[0];
      look_into(fine.failed);
      const bool last = entry_.level == max_automatic_level || 2 * counted_work(entry_, pilot_) > work_left_;
      if (truth_ || coarse) {
        if (auto choice = truth_ ? judge(fine, *truth_, last) : judge(*coarse, fine, last))
          return heeding_early_saves(*choice);
      }
      if (last && (truth_ || coarse || entry_.level == max_automatic_level)) return unsettled(fine);
      coarse = fine;
    }
  }

  std::vector<Sample> run(const std::vector<Entry>& entries, Index paths = 0) {
    Plan pilot = pilot_;
    if (paths > 0) pilot.paths = paths;
    for (const Entry& entry : entries) work_left_ -= counted_work(entry, pilot);
    return samples_of(entries, pilot, runner_,
                      fmt::format("{}: trying {} substeps", entry_.name, 1 << entry_.level));
  }

  Entry solver_to(double tolerance, std::optional<double> most_work = std::nullopt) const {
    return {entry_.name, with_integrator(entry_.method, error_controlled(tolerance, most_work)),
            entry_.level};
  }

  /// False if the solution itself has no end.
  bool find_truth() {
    const Entry solver = solver_to(1e-9, work_left_ / 8);
    truth_ = run({solver})[0];
    if (truth_->failed.paths == 0) return true;
    diagnosis_ = diagnose(solver, pilot_, truth_->failed);
    if (diagnosis_.cause == Cause::growth) return false;
    truth_.reset();
    return true;
  }

  /// While walking a path again is cheap. The cause is the same at the finer levels.
  void look_into(const Incident& failed) {
    Plan one_path = pilot_;
    one_path.paths = 1;
    if (failed.paths == 0 || entry_.method->integrator() == nullptr ||
        (diagnosis_.cause != Cause::unknown && counted_work(entry_, one_path) > trifling_work / 2))
      return;
    diagnosis_ = diagnose(entry_, pilot_, failed);
  }

  /// Such a solver takes no substeps, but its local errors may still add up or grow.
  SubstepChoice against_looser_solver() {
    const double tolerance = entry_.method->integrator()->tolerance();
    const Sample own = run({entry_})[0];
    if (own.failed.paths > 0) return {.level = entry_.level, .failed = own.failed};
    const Sample looser = run({solver_to(10 * tolerance)})[0];
    found_ = yardstick_.between(looser, own);
    SubstepChoice choice = found_.substantial > 1 ? unsettled(own) : SubstepChoice{entry_.level};
    choice.errors = found_.errors;
    choice.relative_error = found_.substantial / 100;
    return choice;
  }

  /// How many times the allowed error this level has, at most.
  double excess_between(const Sample& worse, const Sample& better, bool last) {
    const Discrepancy before = std::exchange(found_, yardstick_.between(worse, better, found_));
    // Failures that finer steps cure are a fault of the steps.
    if (2 * worse.failed.paths > 3 * better.failed.paths) found_ = nothing_known;
    // What shrinks with the step even once all else has settled is nothing but step error.
    const bool only_vanishing = found_.substantial <= margin && before.substantial <= 2 * margin;
    const double excess = only_vanishing ? found_.substantial : found_.bound;
    const double fall = before.bound / found_.bound;
    converging_ = std::isfinite(fall) && fall > 1.3;
    const bool steady = (found_.certain <= 1 && excess < most_by_chance) ||
                        (fall > 1.7 && fall < 4.6 && excess < (last ? 1000 : 32));
    steady_levels_ = steady ? steady_levels_ + 1 : 0;
    return excess;
  }

  std::optional<SubstepChoice> judge(const Sample& worse, const Sample& better, bool last) {
    const Sample& fine = truth_ ? worse : better;
    const double excess = excess_between(worse, better, last);
    int more = halvings_to(margin, excess);
    const bool predict = steady_levels_ >= 2 && (last || counted_work(entry_, pilot_) > trifling_work);
    if ((more > 0 && !predict) || entry_.level + more > max_automatic_level) return std::nullopt;
    // Paths that reach a state where a formula is undefined do so at any step. A blow-up may be the steps'
    // fault.
    if (fine.failed.paths > 0 && diagnosis_.cause != Cause::undefined) return std::nullopt;

    const double asked = found_.asked * std::min(1.0, excess / (found_.substantial + 1e-300));
    if (options_.heeds_saves)
      more = std::clamp(halvings_to(1, asked), more,
                        std::min(more + most_levels_for_saves, max_automatic_level - entry_.level));
    // The coarser of the two has twice the error, and may do.
    const bool coarser_does = !truth_ && 2 * excess <= margin && worse.failed.paths == better.failed.paths;
    if (coarser_does && !(options_.heeds_saves && 2 * asked > 1)) more = -1;
    SubstepChoice choice{.level = entry_.level,
                         .errors = found_.errors,
                         .relative_error = excess / 100,
                         .failed = fine.failed};
    choice.refine_to(entry_.level + more);
    if (!witness_agrees(more < 0 ? worse : fine, std::max(0, more), choice)) return std::nullopt;
    return choice;
  }

  /// Two levels of one method can agree and both be wrong: their steps may fit a period of the drift, or the
  /// method may damp what it does not resolve. The choice is `more` levels finer than the sample.
  bool witness_agrees(const Sample& sample, int more, SubstepChoice& choice) {
    if (truth_ || noise_ == NoiseKind::sampled || !entry_.method->is_continuous()) return true;
    const Sample witness =
        run({{entry_.name, witness_of(entry_.method), entry_.level}}, (pilot_.paths + 3) / 4)[0];
    // An explicit witness knows nothing of a stiff equation.
    if (witness.failed.paths > 0) {
      if (!hides_a_mode({entry_.name, entry_.method, std::min(choice.level, entry_.level)}, pilot_))
        return true;
      diagnosis_.cause = Cause::hidden_mode;
      return false;
    }
    const Discrepancy apart = yardstick_.between(sample, witness);
    if (std::ldexp(std::min(apart.certain, apart.substantial), -more) > 1.5 * margin) {
      found_ = apart;
      steady_levels_ = 0;
      return false;
    }
    const Index last = yardstick_.last_save();
    for (Index q = 0; q < std::ssize(choice.errors) && !pilot_.saves[last].between_steps; ++q) {
      const Moments gap = paired_difference(sample.at(q, last), witness.at(q, last));
      choice.errors[q] =
          std::max(choice.errors[q], std::ldexp(std::abs(gap.mean) - 4 * gap.standard_error(), -more));
    }
    return true;
  }

  /// A saved time within the first substeps is reached in the same few steps at many levels, so those agree
  /// on it whatever their error. Each gets a short run of its own.
  SubstepChoice heeding_early_saves(SubstepChoice choice) {
    constexpr int finest = 10;
    const TimeGrid& grid = full_.grid;
    double last_span = 0;
    for (const SavePoint& save : full_.saves) {
      const double span = save.time - grid.start;
      if (!options_.heeds_saves || span > std::ldexp(16 * grid.step_size, -choice.level)) break;
      if (!save.between_steps || span < 2 * last_span || span < 1e6 * epsilon * std::abs(save.time)) continue;
      last_span = span;
      const Plan early{.grid = {grid.start, span, 1, save.time},
                       .saves = {{1, save.time}},
                       .paths = pilot_.paths,
                       .seed = pilot_.seed};
      const auto at = [&](int level) {
        return samples_of({{entry_.name, entry_.method, level}}, early, runner_,
                          entry_.name + ": trying the first saved times")[0];
      };
      const Sample truth = at(finest);
      const auto will_do = [&](const Sample& sample) {
        return std::ranges::all_of(std::views::iota(Index{0}, std::ssize(found_.allowed)), [&](Index q) {
          const Moments apart = paired_difference(sample.at(q, 0), truth.at(q, 0));
          return !(std::abs(apart.mean) - 3 * apart.standard_error() > margin * found_.allowed[q]);
        });
      };
      int parts = 0;
      while (parts < finest && !will_do(at(parts))) ++parts;
      const int level =
          parts == 0 ? 0 : parts + static_cast<int>(std::ceil(std::log2(grid.step_size / span)));
      if (level > max_automatic_level)
        return {.level = choice.level, .settled = false, .time = save.time, .at_early_save = true};
      choice.refine_to(std::max(choice.level, level));
    }
    return choice;
  }

  SubstepChoice unsettled(const Sample& fine) const {
    return {.level = entry_.level,
            .settled = false,
            .failed = fine.failed,
            .time = found_.first_time,
            .quantity = found_.quantity,
            .converging = converging_,
            .diagnosis = diagnosis_};
  }

  PilotOptions options_;
  Entry entry_;
  const Plan& full_;
  const Runner& runner_;
  NoiseKind noise_;
  Yardstick yardstick_;
  Plan pilot_;
  double work_left_ = 0;
  std::optional<Sample> truth_;  // an error-controlled solution, where there is one
  Discrepancy found_ = nothing_known;
  int steady_levels_ = 0;
  bool converging_ = false;
  Diagnosis diagnosis_;
};

}  // namespace

void SubstepChoice::refine_to(int finer) {
  for (double& error : errors) error = std::ldexp(error, level - finer);
  relative_error = std::ldexp(relative_error, level - finer);
  level = finer;
}

SubstepChoice choose_substeps(const Entry& entry, const Plan& full, const Runner& runner,
                              const PilotOptions& options) {
  return Search(entry, full, runner, options).choose();
}

}  // namespace mirrorflow
