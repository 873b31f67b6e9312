#include <mirrorflow/sde/discrepancy.hpp>
#include <mirrorflow/sde/substeps.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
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

int halvings_to(double target, double excess) {
  return excess <= target ? 0 : static_cast<int>(std::min(60.0, std::ceil(std::log2(excess / target))));
}

class Search {
 public:
  Search(const Entry& entry, const Plan& full, const Runner& runner, const PilotOptions& options)
      : options_(options),
        entry_{entry.name, entry.method},
        runner_(runner),
        noise_(entry.method->sde().noise().kind),
        yardstick_(*entry.method, full),
        pilot_{.grid = full.grid,
               .saves = yardstick_.times(),
               .paths = noise_ == NoiseKind::none ? 1 : entry.method->sde().pilot_paths(),
               .seed = full.seed} {
    // A large problem gets as many levels as it is likely to need, however long they take.
    work_left_ = options.most_work * std::max(1.0, 256 * counted_work(entry_, pilot_) / usual_pilot_work);
    const Index last = full.saves.empty() ? full.grid.steps : full.saves.back().step;
    last_save_ = std::ranges::lower_bound(pilot_.saves, last, {}, &SavePoint::step) - pilot_.saves.begin();
  }

  SubstepChoice choose() {
    if (is_error_controlled(*entry_.method)) return against_looser_solver();
    if (noise_ == NoiseKind::none && !find_truth()) return unsettled(*truth_);
    Sample coarse;
    for (;; ++entry_.level) {
      const Sample fine = run(entry_);
      look_into(fine.failed);
      const bool last = entry_.level == max_automatic_level || 2 * counted_work(entry_, pilot_) > work_left_;
      if (truth_ || entry_.level > 0) {
        // The second of a pair is the better one.
        const Sample& worse = truth_ ? fine : coarse;
        const Sample& better = truth_ ? *truth_ : fine;
        if (auto choice = judge(worse, better, fine, last)) return *choice;
      }
      if (last) return unsettled(fine);
      coarse = fine;
    }
  }

 private:
  Sample run(const Entry& entry, Index paths = 0) {
    Plan pilot = pilot_;
    if (paths > 0) pilot.paths = paths;
    work_left_ -= counted_work(entry, pilot);
    return sample_of(entry, pilot, runner_,
                     fmt::format("{}: trying {} substeps", entry.name, 1 << entry.level));
  }

  /// False if the solution itself has no end.
  bool find_truth() {
    const Entry solver{entry_.name, with_integrator(entry_.method, error_controlled(1e-9, work_left_ / 8))};
    truth_ = run(solver);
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
    if (failed.paths == 0 || integrator_of(*entry_.method) == nullptr ||
        (diagnosis_.cause != Cause::unknown && counted_work(entry_, one_path) > trifling_work / 2))
      return;
    diagnosis_ = diagnose(entry_, pilot_, failed);
    diagnosed_level_ = entry_.level;
  }

  /// Such a solver takes no substeps, but its local errors may still add up or grow.
  SubstepChoice against_looser_solver() {
    const double tolerance = integrator_of(*entry_.method)->tolerance();
    const Sample own = run(entry_);
    if (own.failed.paths > 0) return {.failed = own.failed};
    const Sample looser =
        run({entry_.name, with_integrator(entry_.method, error_controlled(10 * tolerance))});
    found_ = yardstick_.between(looser, own);
    SubstepChoice choice = found_.substantial > 1 ? unsettled(own) : SubstepChoice{};
    choice.errors = errors_between(looser, own, 1);
    choice.relative_error = found_.substantial / 100;
    return choice;
  }

  std::optional<SubstepChoice> judge(const Sample& worse, const Sample& better, const Sample& fine,
                                     bool last) {
    const Discrepancy before = std::exchange(found_, yardstick_.between(worse, better));
    // Failures that finer steps cure are a fault of the steps.
    if (2 * worse.failed.paths > 3 * better.failed.paths) found_.bound = found_.substantial = infinity;
    // An observable has nothing but step error if it shrinks with the step even once all else has settled.
    const bool only_vanishing = found_.substantial <= margin && before.substantial <= 2 * margin;
    double excess = only_vanishing ? found_.substantial : found_.bound;

    // Where paths part company between levels, as under chaos or mini-batches, the pilot's means never agree
    // closely. But a bias at least halves with each doubling, so what one level bounds, the next ones shrink.
    const bool by_chance = found_.certain <= 1 && excess < 128;
    const double fall = before.bound / found_.bound;
    converging_ = std::isfinite(fall) && fall > 1.3;
    const bool steady = by_chance || (fall > 1.7 && fall < 4.6 && (excess < 32 || (last && excess < 1000)));
    if (steady_levels_ > 0 && by_chance) excess = std::min(excess, excess_ / 2);
    steady_levels_ = steady ? steady_levels_ + 1 : 0;
    excess_ = excess;

    int more = halvings_to(margin, excess);
    const bool predict = steady_levels_ >= 2 && (last || counted_work(entry_, pilot_) > trifling_work);
    if ((more > 0 && !predict) || entry_.level + more > max_automatic_level) return std::nullopt;
    // Paths that reach a state where a formula is undefined do so at any step. A blow-up may be the steps'
    // fault.
    if (fine.failed.paths > 0 && diagnosis_.cause != Cause::undefined) return std::nullopt;
    if (!witness_agrees(fine, std::max(1.0, 2 * excess))) return std::nullopt;

    const double asked = found_.asked * (excess < found_.substantial ? excess / found_.substantial : 1);
    if (options_.heeds_saves)
      more = std::clamp(halvings_to(1, asked), more,
                        std::min(more + most_levels_for_saves, max_automatic_level - entry_.level));
    return SubstepChoice{.level = entry_.level + more,
                         .errors = errors_between(worse, better, std::ldexp(1, -more)),
                         .relative_error = std::ldexp(excess, -more) / 100,
                         .failed = fine.failed};
  }

  /// Two levels of one method can agree and both be wrong: their steps may fit a period of the drift, or the
  /// method may damp what it does not resolve.
  bool witness_agrees(const Sample& fine, double allowed) {
    if (truth_ || noise_ == NoiseKind::sampled || !entry_.method->is_continuous()) return true;
    const Index paths = (pilot_.paths + 3) / 4;
    const Sample witness = run({entry_.name, witness_of(entry_.method), entry_.level}, paths);
    // An explicit witness knows nothing of a stiff equation.
    if (witness.failed.paths > 0) return true;
    const Discrepancy apart = yardstick_.between(fine, witness);
    if (std::min(apart.certain, apart.substantial) <= allowed) return true;
    found_ = apart;
    steady_levels_ = 0;
    return false;
  }

  std::vector<double> errors_between(const Sample& worse, const Sample& better, double factor) const {
    std::vector<double> errors;
    for (Index q = 0; q < worse.paths[0].rows(); ++q) {
      const Moments apart = paired_difference(worse.at(q, last_save_), better.at(q, last_save_));
      errors.push_back(apart.count > 0 ? factor * std::hypot(apart.mean, apart.standard_error())
                                       : not_a_number);
    }
    return errors;
  }

  SubstepChoice unsettled(const Sample& fine) const {
    return {.level = entry_.level,
            .settled = false,
            .failed = fine.failed,
            .time = found_.first_time,
            .quantity = found_.quantity,
            .converging = converging_,
            .diagnosis = diagnosis_,
            .diagnosed_level = diagnosed_level_};
  }

  PilotOptions options_;
  Entry entry_;
  const Runner& runner_;
  NoiseKind noise_;
  Yardstick yardstick_;
  Plan pilot_;
  Index last_save_ = 0;
  double work_left_ = 0;
  std::optional<Sample> truth_;  // an error-controlled solution, where there is one
  Discrepancy found_{.bound = infinity, .substantial = infinity};
  double excess_ = infinity;
  int steady_levels_ = 0;
  bool converging_ = false;
  Diagnosis diagnosis_;
  int diagnosed_level_ = 0;
};

}  // namespace

SubstepChoice choose_substeps(const Entry& entry, const Plan& full, const Runner& runner,
                              const PilotOptions& options) {
  return Search(entry, full, runner, options).choose();
}

}  // namespace mirrorflow
