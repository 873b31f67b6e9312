#include <mirrorflow/discretize/comparison.hpp>
#include <mirrorflow/discretize/kinds/free_constants.hpp>
#include <mirrorflow/discretize/study/advice.hpp>
#include <mirrorflow/discretize/study/doubts.hpp>
#include <mirrorflow/discretize/study/field.hpp>
#include <mirrorflow/discretize/study/outcome.hpp>
#include <mirrorflow/discretize/study/prover.hpp>
#include <mirrorflow/discretize/verify/trend.hpp>
#include <mirrorflow/sde/accuracy/jumps.hpp>
#include <mirrorflow/sde/accuracy/linear_moments.hpp>
#include <mirrorflow/sde/accuracy/pilot.hpp>
#include <mirrorflow/sde/accuracy/step_error.hpp>
#include <mirrorflow/sde/accuracy/time_features.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace mirrorflow {

namespace {

class Job {
 public:
  Job(Outcome& outcome, const Runner& runner, const Listener& listener)
      : outcome_(outcome),
        experiment_(outcome.experiment),
        runner_(runner),
        listener_(listener),
        plan_(experiment_.plan) {}

  void run() {
    if (listener_) std::ranges::for_each(experiment_.notes, listener_);
    // Whatever can be refused is refused before the pilots and the tuning.
    for (const MethodChoice& choice : experiment_.methods)
      plan_.entries.push_back(
          {choice.spec.name, make_method(choice.spec, experiment_.model), choice.level.value_or(0)});
    check_plan();
    for (std::size_t m = 0; m < plan_.entries.size(); ++m) {
      MethodChoice& choice = experiment_.methods[m];
      if (tunes()) tune_method(choice.spec, plan_.entries[m]);
      warn_of_long_steps(choice.spec, plan_.entries[m]);
    }
    if (experiment_.command == Command::prove && experiment_.model.flow) end_with_worst_case();
    within(experiment_.name(), [&] {
      for (std::size_t m = 0; m < plan_.entries.size(); ++m) settle(m);
      experiment_.resolved.run.tune.reset();
      run_command();
      for (std::size_t m = 0; m < plan_.entries.size(); ++m) review(m);
    });
  }

 private:
  bool begins_elsewhere() const { return !experiment_.claims.beginnings.empty(); }
  bool gives_verdicts() const {
    return experiment_.command == Command::verify || experiment_.command == Command::prove;
  }
  bool tunes() const { return experiment_.given.run.tune == true; }

  void check_plan() const {
    try {
      KeyPath("run").blame([&] { plan_.check(); });
    } catch (const KeyError& error) {
      experiment_.explain(error);
    }
  }

  void note(const std::optional<std::string>& text) {
    if (!text || std::ranges::count(experiment_.notes, *text) > 0) return;
    experiment_.notes.push_back(*text);
    if (listener_) listener_(*text);
  }

  void tune_method(MethodSpec& spec, Entry& entry) {
    const Field shrinkage(experiment_.given.flow.s, "flow.s");
    const FreeConstants free = free_constants(
        spec, experiment_.model, shrinkage ? std::optional(shrinkage.formula_text()) : std::nullopt);
    if (free.start.empty()) return;
    const auto entry_with = [&](const std::vector<double>& constants) {
      MethodSpec trial = spec;
      free.apply(constants, trial);
      return Entry{spec.name, make_method(trial, experiment_.model)};
    };
    const Tuning& tuning = outcome_.tunings[spec.name] =
        tune(free.start, free.dispensable, entry_with, plan_, runner_);
    if (!tuning.has_effect) {
      note(fmt::format(
          "{} was not tuned: its gap does not depend on {}. Parameters are not tuned; try values of one "
          "with --sweep 'flow.parameters.NAME=[...]'",
          spec.name, fmt::join(free.names, " or ")));
      outcome_.tunings.erase(spec.name);
      return;
    }
    if (!std::isfinite(tuning.gap))
      note(fmt::format("tuning {}: paths failed in every trial, so its constants are the untuned ones",
                       spec.name));
    for (std::size_t k = 0; k < free.names.size(); ++k) {
      if (!tuning.at_edge[k]) continue;
      note(
          fmt::format("tuning {}: the best value for {}, {:.3g}, is at the {} edge of the search, so a "
                      "better one may lie beyond; give a start near it under [method.{}]",
                      spec.name, free.names[k], tuning.constants[k],
                      tuning.constants[k] < free.start[k] ? "lower" : "upper", spec.name));
    }
    entry = entry_with(tuning.constants);
    free.apply(tuning.constants, spec);
  }

  void warn_of_long_steps(const MethodSpec& spec, const Entry& entry) {
    const Scheme* scheme = scheme_of(*entry.method);
    if (scheme == nullptr || scheme->is_implicit() || !scheme->is_proved() || tunes()) return;
    if (const auto warning = long_step_warning(*entry.method->sde().as_flow(), plan_.grid))
      note(spec.settings.contains("s") ? spec.name + ": " + *warning : *warning);
  }

  Adviser adviser(std::size_t m) const { return {experiment_, m, plan_.entries[m], runner_}; }

  /// `open` is the method before its defaults were filled in.
  void note_dependence_on_length(const MethodSpec& open, const MethodSpec& filled) {
    const auto on_grid = [open, model = experiment_.model](const TimeGrid& grid) {
      std::pair<MethodSpec, Model> other{open, model};
      other.second.grid = grid;
      fill_defaults(other.first, model_for(open, other.second));
      return other;
    };
    TimeGrid longer = experiment_.model.grid;
    longer.steps *= 1 << 20;
    if (on_grid(longer).first.settings == filled.settings) return;
    experiment_.claims.remakers[open.name] = [on_grid](const TimeGrid& grid) {
      return std::apply(make_method, on_grid(grid));
    };
  }

  /// Chooses the substeps, and writes the method's settings into the resolved experiment.
  void settle(std::size_t m) {
    MethodSpec& spec = experiment_.methods[m].spec;
    const MethodSpec open = spec;
    fill_defaults(spec, model_for(spec, experiment_.model));
    if (experiment_.command == Command::verify) note_dependence_on_length(open, spec);
    experiment_.resolved.method_table(spec.name).settings.assign(spec.settings.begin(), spec.settings.end());
    if (!is_integrator(spec.kind)) return;
    if (spec.kind == "reference" && !outcome_.reference) outcome_.reference = m;
    outcome_.substeps[spec.name] = substeps_of(m);
    set_level(m, outcome_.substeps[spec.name].level);
  }

  SubstepChoice substeps_of(std::size_t m) {
    const MethodChoice& choice = experiment_.methods[m];
    Entry entry = plan_.entries[m];
    const bool verifying = gives_verdicts();
    // An error-controlled solver has no substeps to choose, but where the step is ours so is its accuracy.
    const bool vouched_for = is_error_controlled(*entry.method) && !experiment_.step_is_given() &&
                             !experiment_.model.flow && !verifying && experiment_.command != Command::order;
    if (!vouched_for && (choice.level || is_error_controlled(*entry.method))) {
      if (verifying && why_error_is_unknown(entry.method->sde()))
        experiment_.claims.unsettled.push_back(entry.name);
      return {is_error_controlled(*entry.method) ? level_that_sees_time(entry.method->sde(), plan_.grid)
                                                 : *choice.level};
    }
    SubstepChoice chosen = choose_substeps(entry, plan_, runner_, {.heeds_saves = !verifying});
    if (chosen.settled) return chosen;
    const std::string trouble = adviser(m).on_unsettled(chosen);
    if (!verifying) refuse("{}", trouble);
    note(trouble);
    experiment_.claims.unsettled.push_back(entry.name);
    // Its verdict cannot hold, so the run need not be long.
    for (entry.level = chosen.level; entry.level > 0 && counted_work(entry, plan_) > usual_pilot_work / 30;)
      --entry.level;
    return {entry.level};
  }

  void set_level(std::size_t m, int level) {
    Entry& entry = plan_.entries[m];
    outcome_.substeps[entry.name].refine_to(entry.level = level);
    experiment_.resolved.method_table(entry.name).substeps = Index{1} << level;
  }

  void prepare_comparison() {
    if (const auto reference = outcome_.reference) {
      const ReferenceChoice choice =
          refine_reference(plan_, *reference, !experiment_.methods[*reference].level, runner_);
      set_level(*reference, choice.level);
      outcome_.reference_error = choice.error;
    }
    add_comparisons(plan_, outcome_.reference);
  }

  void run_verification() {
    Verification verification = verify(plan_, experiment_.claims, runner_);
    outcome_.results = std::move(verification.results);
    outcome_.verdicts = std::move(verification.verdicts);
    for (const Entry& entry : plan_.entries) {
      if (!outcome_.verdicts.contains(entry.name)) continue;
      for (const std::string& text : outcome_.verdicts[entry.name].notes) note(entry.name + ": " + text);
    }
    if (!experiment_.model.flow || begins_elsewhere()) return;
    const MirrorFlow& flow = *experiment_.model.flow->flow;
    outcome_.exact_gap = exact_mean_gap(flow, plan_.grid.start, plan_.saves);
    if (outcome_.exact_gap) outcome_.exact_exponent = late_slope_of(plan_.saves, *outcome_.exact_gap);
    // It is for comparison with the reference's own, so it is fitted over the same times.
    const auto reference =
        outcome_.verdicts.find(outcome_.reference ? plan_.entries[*outcome_.reference].name : "");
    if (!outcome_.exact_gap || reference == outcome_.verdicts.end() || !reference->second.extension) return;
    const SavePoints times = spaced_saves(
        TimeGrid::of_steps(plan_.grid.start, plan_.grid.step_size, reference->second.extension->steps), 200,
        true);
    const auto gaps = exact_mean_gap(flow, plan_.grid.start, times);
    outcome_.exact_exponent = gaps ? late_slope_of(times, *gaps) : not_a_number;
  }

  /// The run is only there to stand beside the worst case.
  void end_with_worst_case() {
    plan_.grid = TimeGrid::of_steps(plan_.grid.start, plan_.grid.step_size,
                                    experiment_.resolved.prove.steps.value_or(1));
    plan_.saves = saves_every(plan_.grid, 1);
    plan_.increments.reset();
    experiment_.plan = plan_;
    experiment_.plan.entries.clear();
  }

  void run_proofs() {
    for (const MethodChoice& choice : experiment_.methods) {
      const Proof& proof = outcome_.proofs[choice.spec.name] = prove(experiment_, choice.spec);
      for (const std::string& text : proof.notes) note(choice.spec.name + ": " + text);
    }
  }

  void run_command() {
    if (experiment_.command == Command::order) {
      outcome_.order = study_order(plan_, experiment_.order, runner_);
      outcome_.results = std::move(outcome_.order->results);
    } else if (experiment_.command == Command::verify) {
      run_verification();
    } else {
      if (experiment_.command == Command::compare) prepare_comparison();
      if (experiment_.command == Command::prove) run_proofs();
      outcome_.results = runner_(plan_, "simulating");
    }
  }

  /// Says what a method's results should not be trusted for.
  void review(std::size_t m) {
    const MethodResults& results = outcome_.results.methods[m];
    if (results.failed_paths() > 0) {
      const Adviser::Failure failure = adviser(m).on_failure(results);
      if (failure.is_ours && !gives_verdicts()) refuse("{}", failure.text);
      note(failure.text);
    }
    const SavePoints& saves = outcome_.results.saves;
    if (!experiment_.model.flow) {
      for (const std::string& quantity : experiment_.model.sde->outputs().quantities) {
        const Doubt undefined = undefined_values(results, quantity, saves, plan_.paths);
        outcome_.has_undefined_values = outcome_.has_undefined_values || undefined.has_value();
        note(undefined);
        note(heavy_tail(results, quantity));
      }
    }
    if (experiment_.problem) note(negative_gap(results, *experiment_.problem, saves));
    if (const auto bound = outcome_.distance_bound(results)) {
      note(fmt::format(
          "{} is as close to the SDE as the reference is, so its distance is only known to be below {:.2g}",
          results.name, *bound));
    }
    if (outcome_.substeps.contains(results.name) && !outcome_.order && !begins_elsewhere() &&
        results.failed_paths() < plan_.paths)
      review_step_errors(plan_.entries[m], results);
  }

  void review_step_errors(const Entry& entry, const MethodResults& results) {
    const Sde& sde = entry.method->sde();
    std::vector<double>& estimates = outcome_.substeps[entry.name].errors;
    if (estimates.empty()) {
      const StepErrors errors = estimate_step_errors(entry, plan_, results, runner_);
      estimates = errors.estimates;
      note(gross_step_error(results, errors, sde.outputs()));
    }
    if (const auto unknown = why_error_is_unknown(sde))
      note(fmt::format(
          "the step error is not known, and may be large, since {}; compare runs at steps far apart",
          *unknown));
    // That none of a few paths changed sides does not show that there is no error.
    for (std::size_t q = 0; q < estimates.size(); ++q) {
      if (estimates[q] == 0 && is_jumpy(sde, results.quantity_names[q])) estimates[q] = not_a_number;
    }
  }

  Outcome& outcome_;
  Experiment& experiment_;
  const Runner& runner_;
  const Listener& listener_;
  Plan plan_;
};

}  // namespace

ExitStatus Outcome::status() const {
  if (!proofs.empty()) {
    const Decision worst =
        std::ranges::max(proofs | std::views::values | std::views::transform(&Proof::decision));
    return worst == Decision::refuted ? violated : worst == Decision::undecided ? inconclusive : done;
  }
  const auto any_verdict = [&](Status status) {
    return std::ranges::any_of(verdicts, [&](const auto& entry) { return entry.second.status() == status; });
  };
  const bool failures = std::ranges::any_of(
      results.methods, [](const MethodResults& method) { return method.failed_paths() > 0; });
  if (any_verdict(Status::violated)) return violated;
  if (any_verdict(Status::inconclusive)) return inconclusive;
  return failures || has_undefined_values ? failed_paths : done;
}

double Outcome::step_error(const MethodResults& method, std::string_view quantity) const {
  const auto chosen = substeps.find(method.name);
  const Index column = method.quantity(quantity);
  return chosen != substeps.end() && column >= 0 && column < std::ssize(chosen->second.errors)
             ? chosen->second.errors[column]
             : not_a_number;
}

std::optional<double> Outcome::distance_bound(const MethodResults& method) const {
  if (!reference || !method.has("distance") || method.name == results.methods[*reference].name)
    return std::nullopt;
  const Moments& distance = method.last("distance");
  if (distance.count == 0 || !(distance.mean < least_distance_ratio * reference_error)) return std::nullopt;
  return distance.mean + 2 * reference_error;
}

Outcome run(Experiment experiment, const Runner& runner, const Listener& listener) {
  Outcome outcome{std::move(experiment)};
  Job(outcome, runner, listener).run();
  return outcome;
}

}  // namespace mirrorflow
