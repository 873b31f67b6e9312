#include <mirrorflow/discretize/study/advice.hpp>
#include <mirrorflow/discretize/verify/mean_tests.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/sde/accuracy/jumps.hpp>
#include <mirrorflow/sde/accuracy/pilot.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

/// For trying one remedy, and for walking one path again.
constexpr double trial_work = 6e8;
constexpr Index most_shown_states = 8;

double work_of_one_path(const Entry& entry, Plan plan) {
  plan.paths = 1;
  return counted_work(entry, plan);
}

bool is_defined(const Sde& sde, double t, const Vector& x) {
  Vector drift(x.size());
  Vector kick(x.size());
  const Tile increments = Tile::Ones(1, sde.noise().drivers);
  sde.drift(t, as_tile(x), into(drift));
  sde.diffuse(t, as_tile(x), {1, increments}, into(kick));
  return drift.allFinite() && kick.allFinite();
}

}  // namespace

Adviser::Adviser(const Experiment& experiment, std::size_t method, Entry entry, const Runner& runner)
    : experiment_(experiment),
      choice_(experiment.methods[method]),
      entry_(std::move(entry)),
      runner_(runner) {}

std::string Adviser::state_text(const Vector& state) const {
  const Sde& sde = entry_.method->sde();
  const Outputs outputs = sde.outputs();
  std::vector<std::string> names = outputs.state.empty() ? outputs.quantities : outputs.state;
  Vector values = state;
  if (!outputs.state.empty()) {
    values.resize(std::ssize(names));
    sde.write_state(as_tile(state), into(values));
  }
  const bool cut = std::min(state.size(), values.size()) > most_shown_states;
  names.resize(std::min({state.size(), values.size(), most_shown_states}));
  return described_state(names, values) + (cut ? ", ..." : "");
}

std::string Adviser::undefined_text(const Diagnosis& diagnosis) const {
  const char* part = diagnosis.in_diffusion ? "diffusion" : "drift";
  const std::string place = fmt::format("at t = {:.6g}, {}", diagnosis.time, state_text(diagnosis.state));
  const Sde& sde = entry_.method->sde();
  if (sde.as_formulas() == nullptr) return fmt::format("the {} is undefined {}", part, place);

  const SdeFormulas& formulas = *sde.as_formulas();
  const auto first_column = [](const Expression& variable) { return variable->variable.index; };
  const auto state = std::ranges::upper_bound(formulas.variables, diagnosis.component, {}, first_column) -
                     formulas.variables.begin() - 1;
  const SdeTable& table = experiment_.resolved.sde;
  const KeyValue& written = diagnosis.in_diffusion ? table.diffusion.list()[state] : table.drift[state];
  std::string text = fmt::format("the {} of {}, {}, is undefined {}", part, formulas.visible[state].name,
                                 written.spelling(), place);
  for (std::size_t i = 0; i < formulas.variables.size(); ++i) {
    Vector clamped = diagnosis.state;
    auto own = clamped.segment(first_column(formulas.variables[i]),
                               std::max<Index>(formulas.variables[i]->components, 1));
    own = own.cwiseMax(0);
    const bool began_so =
        sde.initial_state().segment(first_column(formulas.variables[i]), own.size()).minCoeff() >= 0;
    if (began_so && clamped != diagnosis.state && is_defined(sde, diagnosis.time, clamped))
      return fmt::format("{}. If {} cannot be negative, list it in sde.nonnegative", text,
                         formulas.visible[i].name);
  }
  if (diagnosis.state == sde.initial_state() && diagnosis.time == experiment_.plan.grid.start)
    text +=
        ", where the run starts. Start beside that point, or write the formula so that it has a value there";
  return text;
}

std::string Adviser::cause_text(const Diagnosis& diagnosis) const {
  if (diagnosis.cause == Cause::unknown) return "its state stopped being finite";
  const std::string place = fmt::format("t = {:.6g} ({})", diagnosis.time, state_text(diagnosis.state));
  switch (diagnosis.cause) {
    case Cause::undefined:
      return undefined_text(diagnosis);
    case Cause::stiff:
      return fmt::format(
          "the equation is stiff: from {} it relaxes or turns faster than explicit steps can follow", place);
    case Cause::overshoot:
      return fmt::format("the drift grows faster than linearly, so from {} each step overshoots further",
                         place);
    case Cause::noise_overshoots:
      return fmt::format("the diffusion grows so fast that from {} the steps overshoot", place);
    case Cause::growth:
      return fmt::format("the solution itself grows without bound near t = {:.6g}; end the run before that",
                         diagnosis.time);
    case Cause::stall:
      return fmt::format(
          "the solver stalls at {}: the drift is discontinuous or singular there, so no step meets the "
          "tolerance",
          place);
    case Cause::too_long:
      return fmt::format(
          "the solution changes so fast that the solver had used up its work by {}; more run.steps allow it "
          "more",
          place);
    default:
      return fmt::format("Newton's method found no solution of the implicit step from {}", place);
  }
}

std::optional<int> Adviser::level_that_does(const std::string& kind, std::optional<Index> lost_path) const {
  const Sde& sde = entry_.method->sde();
  Entry trial{kind, kind == choice_.spec.kind
                        ? entry_.method
                        : with_integrator(entry_.method, integrator_named(kind, sde.noise().kind))};
  Plan plan = experiment_.plan;
  plan.paths = pilot_paths_for(sde);
  if (8 * counted_work(trial, plan) > trial_work) return std::nullopt;
  const SubstepChoice chosen = choose_substeps(trial, experiment_.plan, runner_, {.most_work = trial_work});
  if (!chosen.settled || chosen.failed.paths > 0) return std::nullopt;
  trial.level = std::max(chosen.level, kind == choice_.spec.kind ? entry_.level + 1 : 0);
  if (!lost_path) return trial.level;
  for (int tries = 0; tries < 4 && work_of_one_path(trial, plan) < trial_work; ++tries, ++trial.level) {
    if (survives(trial, experiment_.plan, *lost_path)) return trial.level;
  }
  return std::nullopt;
}

std::string Adviser::remedies(Cause cause, std::optional<Index> lost_path) const {
  if (cause == Cause::growth) return "";
  const std::string& own = choice_.spec.kind;
  const bool solver = is_error_controlled(*entry_.method);
  const bool too_fast = cause == Cause::stiff || cause == Cause::overshoot;
  std::vector<std::string> found;
  if (const auto level = lost_path && !solver ? level_that_does(own, lost_path) : std::nullopt)
    found.push_back(fmt::format("method.{}.substeps = {}", choice_.spec.name, 1 << *level));
  for (const std::string kind : {"reference", "euler-maruyama", "implicit-euler"}) {
    const bool apt = kind == "reference" || (kind == "implicit-euler" ? too_fast : solver);
    if (kind == own || !apt || !found.empty()) continue;
    if (const auto level = level_that_does(kind, lost_path))
      found.push_back(fmt::format("the method {}{}", kind,
                                  *level > 0 ? fmt::format(" with substeps = {}", 1 << *level) : ""));
  }
  std::string text = found.empty() ? "" : fmt::format(". In a trial, {} did well", found[0]);
  const Entry stable{own, with_integrator(entry_.method, implicit_euler()), lost_path ? entry_.level : 0};
  if (too_fast && own != "implicit-euler" && text.find("implicit-euler") == std::string::npos &&
      work_of_one_path(stable, experiment_.plan) < trial_work &&
      survives(stable, experiment_.plan, lost_path.value_or(0)) && !hides_a_mode(stable, experiment_.plan))
    text += ". The method implicit-euler is stable at this dt, but damps what that does not resolve";
  return text;
}

std::string Adviser::on_unsettled(const SubstepChoice& choice) const {
  const std::string own_step =
      is_error_controlled(*entry_.method) ? "run.dt" : fmt::format("method.{}.substeps", choice_.spec.name);
  const auto unknown = why_error_is_unknown(entry_.method->sde());
  if (unknown || choice.at_narrow_band) {
    return fmt::format(
        "no step can be chosen for {}, since {}. To run it all the same, set {}", choice_.spec.name,
        unknown ? *unknown + ", and there the error cannot be estimated"
                : "the drift has conditions on a state so close together that steps would pass between them",
        own_step);
  }
  Diagnosis diagnosis;
  std::string cause;
  if (choice.failed.paths > 0) {
    diagnosis = choice.diagnosis;
    cause = "paths fail at every size that was tried, since " + cause_text(diagnosis);
  } else if (choice.at_early_save) {
    cause = fmt::format("the saved time t = {:.6g} lies in a transient that the shortest of them jump over",
                        choice.time);
  } else if (choice.diagnosis.cause == Cause::hidden_mode) {
    cause = fmt::format(
        "somewhere from t = {:.6g} on, the solution grows or turns faster than the shortest of them, which "
        "damp that away",
        experiment_.plan.grid.start);
  } else if (choice.quantity.empty()) {
    cause = fmt::format(
        "the work for choosing ran out at {} substeps a step, before they agreed up to t = {:.6g}",
        1 << choice.level, experiment_.plan.grid.end);
  } else if (choice.converging) {
    cause = fmt::format(
        "with {} substeps a step it is converging, but too slowly: {} is still off from t = {:.6g}",
        1 << choice.level, choice.quantity, choice.time);
  } else {
    cause = fmt::format(
        "from t = {:.6g}, {} shows no sign of converging. So it is with a chaotic or singular equation, and "
        "with steps that are still far too long",
        choice.time, choice.quantity);
  }
  return fmt::format("{} did not settle as its steps were halved: {}{}. To run it all the same, set {}",
                     choice_.spec.name, cause, remedies(diagnosis.cause, std::nullopt), own_step);
}

Adviser::Failure Adviser::on_failure(const MethodResults& results) const {
  const Incident& failed = *results.incident(incident::failed);
  const Plan& plan = experiment_.plan;
  const std::string lost = fmt::format("{}: {} of {} paths failed", results.name, failed.paths, plan.paths);
  const std::string rest =
      failed.paths < plan.paths ? ", and the statistics leave them out from then on" : "";
  // A watched step costs several plain ones.
  const double replay_work = 5 * work_of_one_path(entry_, plan) * static_cast<double>(failed.step) /
                             static_cast<double>(plan.grid.steps);
  if (entry_.method->integrator() == nullptr ||
      replay_work > std::max(5 * trial_work, counted_work(entry_, plan)))
    return {fmt::format("{}{}. The first is {}", lost, rest, first_failure(results))};
  const Diagnosis diagnosis = diagnose(entry_, plan, failed);
  const bool is_ours = diagnosis.cause == Cause::stall || diagnosis.cause == Cause::too_long;
  const std::string why = cause_text(diagnosis) + remedies(diagnosis.cause, failed.first_path);
  if (is_ours) return {fmt::format("{}: {}", results.name, why), true};
  return {fmt::format("{}{}. The first is {}: {}", lost, rest, located(failed), why)};
}

}  // namespace mirrorflow
