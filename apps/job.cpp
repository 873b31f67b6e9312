#include <mirrorflow/apps/experiment/section.hpp>
#include <mirrorflow/apps/job.hpp>
#include <mirrorflow/discretize/comparison.hpp>
#include <mirrorflow/discretize/free_constants.hpp>
#include <mirrorflow/discretize/mean_tests.hpp>
#include <mirrorflow/sde/formula_sde.hpp>
#include <mirrorflow/sde/linear_moments.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace mirrorflow {

namespace {

class Job {
 public:
  Job(Outcome& outcome, const Runner& runner, const Listener& listener)
      : outcome_(outcome),
        experiment_(outcome.experiment),
        runner_(runner),
        listener_(listener),
        root_(Field(&experiment_.resolved, "", experiment_.name)),
        plan_(experiment_.plan) {}

  void run() {
    if (listener_) std::ranges::for_each(experiment_.notes, listener_);
    // Whatever can be refused is refused before the pilots and the tuning.
    for (const MethodChoice& choice : experiment_.methods)
      plan_.entries.push_back(
          {choice.spec.name, make_method(choice.spec, experiment_.model), choice.level.value_or(0)});
    Field(root_["run"]).blame([&] { plan_.check(); });
    for (std::size_t m = 0; m < plan_.entries.size(); ++m) {
      MethodChoice& choice = experiment_.methods[m];
      if (experiment_.tune) tune_method(choice.spec, plan_.entries[m]);
      warn_of_long_steps(choice.spec, plan_.entries[m]);
    }
    for (std::size_t m = 0; m < plan_.entries.size(); ++m) settle(experiment_.methods[m], plan_.entries[m]);
    Section(root_["run"]).erase("tune");
    within(experiment_.name, [&] { run_command(); });
    for (const MethodResults& results : outcome_.results.methods) note_failures(results);
  }

 private:
  void note(const std::string& text) {
    if (std::ranges::count(experiment_.notes, text) > 0) return;
    experiment_.notes.push_back(text);
    if (listener_) listener_(text);
  }

  void tune_method(MethodSpec& spec, Entry& entry) {
    const FreeConstants free = free_constants(spec, experiment_.model, experiment_.own_shrinkage);
    if (free.start.empty()) return;
    const auto entry_with = [&](const std::vector<double>& constants) {
      MethodSpec trial = spec;
      free.apply(constants, trial);
      return Entry{spec.name, make_method(trial, experiment_.model)};
    };
    const Tuning& tuning = outcome_.tunings[spec.name] =
        tune(free.start, free.dispensable, entry_with, plan_, runner_);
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
    const auto* discretization = dynamic_cast<const Discretization*>(entry.method.get());
    if (discretization == nullptr || discretization->scheme().is_implicit() || spec.kind == "formula" ||
        experiment_.tune)
      return;
    if (const auto warning = long_step_warning(discretization->flow(), plan_.grid))
      note(spec.settings.contains("s") ? spec.name + ": " + *warning : *warning);
  }

  /// Chooses the substeps, and writes the method's settings into the resolved experiment.
  void settle(MethodChoice& choice, Entry& entry) {
    MethodSpec& spec = choice.spec;
    fill_defaults(spec, model_for(spec, experiment_.model));
    const Section tables = root_.ensure("method");
    const Section table = tables.ensure(spec.name);
    for (const auto& [key, value] : spec.settings) table.set(key, value);
    if (spec.scheme) table.set("update", "a function of the calling program");
    if (!is_integrator(spec.kind)) return;
    const SubstepChoice chosen =
        choice.level ? SubstepChoice{*choice.level, -1} : choose_substeps(entry, plan_, runner_);
    if (!chosen.settled && experiment_.command != Command::verify) {
      refuse(
          "{}: {} did not settle within {} substeps a step. {}Use a smaller run.dt{}, or set "
          "method.{}.substeps yourself",
          experiment_.name, spec.name, 1 << max_automatic_level,
          spec.kind == "euler-maruyama" ? "The methods heun and reference need far fewer. " : "",
          experiment_.model.flow ? " with the same flow.delta" : nonnegative_hint(), spec.name);
    }
    if (!chosen.settled) experiment_.claims.unsettled.push_back(spec.name);
    entry.level = chosen.level;
    outcome_.substeps[spec.name] = chosen;
    table.set("substeps", Index{1} << chosen.level);
  }

  void run_command() {
    if (experiment_.command == Command::order) {
      outcome_.order = study_order(plan_, experiment_.order, runner_);
      outcome_.results = std::move(outcome_.order->results);
    } else if (experiment_.command == Command::verify) {
      Verification verification = verify(plan_, experiment_.claims, runner_);
      outcome_.results = std::move(verification.results);
      outcome_.verdicts = std::move(verification.verdicts);
      if (experiment_.model.flow)
        outcome_.exact_gap = exact_mean_gap(*experiment_.model.flow->flow, plan_.grid.start, plan_.saves);
    } else {
      if (experiment_.command == Command::compare) add_comparisons(plan_);
      outcome_.results = runner_(plan_, "simulating");
    }
  }

  std::string nonnegative_hint() const {
    const auto* typed = dynamic_cast<const FormulaSde*>(experiment_.model.sde.get());
    if (typed == nullptr) return "";
    const auto needs_sign = [](const Expression& formula) {
      return has_part(formula, [](const Node& part) {
        return (part.op == Op::sqrt || part.op == Op::log || part.op == Op::power) &&
               part.arguments[0]->op != Op::max && !part.arguments[0]->uniform;
      });
    };
    const bool risky = std::ranges::any_of(typed->formulas().drift, needs_sign) ||
                       std::ranges::any_of(typed->formulas().noise, needs_sign);
    return risky ? "; if a state under a root must not go below zero, list it in sde.nonnegative" : "";
  }

  void note_failures(const MethodResults& results) {
    const Incident* failed = results.incident(incident::failed);
    if (failed == nullptr) return;
    const char* remedy = experiment_.model.flow ? "more substeps for an integrator, or the implicit scheme"
                                                : "or the method implicit-euler or tamed-euler";
    note(fmt::format(
        "{}: {} of {} paths failed, and the statistics leave them out from then on. The first is {}. Try "
        "a smaller dt, {}{}",
        results.name, failed->paths, plan_.paths, first_failure(results), remedy, nonnegative_hint()));
  }

  Outcome& outcome_;
  Experiment& experiment_;
  const Runner& runner_;
  const Listener& listener_;
  Section root_;
  Plan plan_;
};

}  // namespace

ExitStatus Outcome::status() const {
  const auto any_verdict = [&](Status status) {
    return std::ranges::any_of(verdicts, [&](const auto& entry) { return entry.second.status() == status; });
  };
  const bool failures = std::ranges::any_of(
      results.methods, [](const MethodResults& method) { return method.failed_paths() > 0; });
  if (any_verdict(Status::violated)) return violated;
  if (any_verdict(Status::inconclusive)) return inconclusive;
  return failures ? failed_paths : done;
}

Outcome run_job(Experiment experiment, const Runner& runner, const Listener& listener) {
  Outcome outcome{std::move(experiment)};
  Job(outcome, runner, listener).run();
  return outcome;
}

}  // namespace mirrorflow
