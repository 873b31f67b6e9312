// Keys that are valid alone, and have no effect in the experiment as a whole. One that a sweep over another
// key could bring to life gets a note, and any other is refused.

#include <mirrorflow/discretize/study/resolving.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

using NameSet = std::set<std::string>;

bool has_any(const NameSet& names, std::initializer_list<const char*> wanted) {
  return std::ranges::any_of(wanted, [&](const char* name) { return names.contains(name); });
}

/// A misspelt name in a setting adds a parameter, where it was meant to change one.
void check_unread_parameters(const Resolving& work) {
  const KeyValue given = encode(work.experiment.given);
  std::optional<NameSet> read;
  for (const char* title : {"problem", "flow", "sde"}) {
    const Field parameters = work.given(title)["parameters"];
    for (const std::string& name : parameters.keys()) {
      if (!read) read = Field(given, {}).names();
      if (!read->contains(name)) work.note_idle(parameters[name], "no formula reads it");
    }
  }
}

/// The parameters of the [problem] yield to the product's own names, which were there first.
void check_hidden_parameters(const Resolving& work) {
  const Field parameters = work.given("problem")["parameters"];
  if (!parameters) return;
  NameSet own{"L", "mu", "x0", "optimum"};
  if (work.experiment.model.flow) {
    own.insert(step_number_names.begin(), step_number_names.end());
    own.insert({"x", "y", "p", "noise", "delta"});
  }
  NameSet read;
  for (const char* title : {"flow", "sde", "claim", "method"}) read.merge(work.given(title).names());
  for (const std::string& name : parameters.keys()) {
    if (!own.contains(name) || !read.contains(name)) continue;
    work.experiment.notes.push_back(fmt::format(
        "outside [problem] and [noise], mirrorflow's own {} comes before {}; to read yours there, rename it",
        name, parameters[name].text()));
  }
}

void check_formula_method(const Resolving& work, const MethodSpec& spec) {
  Experiment& experiment = work.experiment;
  const Field table = work.given("method")[spec.name];
  const NameSet read = table["update"].names();
  const bool has_energy = table["energy"] || work.given("claim")["energy"];
  if (table["s"] && !has_energy && !has_any(read, {"y", "s", "S", "ds", "M"}))
    work.reject(table["s"], "the updates read none of s, S, ds and M");
  if (table["allowance"] && has_energy &&
      (experiment.command == Command::verify || experiment.command == Command::prove) &&
      !experiment.claims.keeps_ledger)
    work.note_idle(table["allowance"],
                   "an energy takes the place of the ledger; set claim.ledger = true to test both");
  // Nesterov's method is often written with a y that has nothing to do with the flow's.
  const double convexity = experiment.problem->convexity();
  if (spec.formulas.updates_dual() && read.contains("mu") &&
      !has_any(read, {"theta", "a", "A", "A_next", "S", "M"}) &&
      model_for(spec, experiment.model).flow->flow->definition().mu == 0 && convexity > 0) {
    experiment.notes.push_back(fmt::format(
        "{} updates y, so its mu is the flow's, which is 0; write mu_problem for the problem's {:.6g}, "
        "or mu_flow if you mean 0",
        spec.name, convexity));
  }
}

void check_method(const Resolving& work, const MethodSpec& spec) {
  const Model& model = work.experiment.model;
  const Field table = work.given("method")[spec.name];
  if (!spec.formulas.updates.empty()) check_formula_method(work, spec);
  if (spec.kind == "sage" && table["b"]) {
    const Model own = model_for(spec, model);
    if (own.flow->flow->definition().mu > 0 && setting_number(spec, own, "b") != 0)
      work.reject(table["b"], "sage has no b where mu > 0");
  }
  if (const Field substeps = table["substeps"]; spec.kind == "reference" && substeps && !substeps.is_text() &&
                                                substeps.number() > 1 &&
                                                model.sde->noise().kind == NoiseKind::none)
    work.note_idle(substeps, "without noise reference chooses its own steps");
}

/// A file that lists its methods may keep tables for others. A setting was meant for this run.
void check_method_tables(const Resolving& work) {
  const Experiment& experiment = work.experiment;
  const Origin& origin = work.study.origin;
  const Field tables = work.given("method");
  for (const std::string& title : tables.keys()) {
    const Field table = tables[title];
    for (const std::string& key : table.keys()) {
      const auto uses_key = [&](const MethodChoice& choice) {
        return method_home(work, choice.spec.name, key) == title;
      };
      if (std::ranges::any_of(experiment.methods, uses_key)) continue;
      const auto namesake = std::ranges::find_if(experiment.methods, [&](const MethodChoice& choice) {
        return !table["kind"] && !table["update"] && !canonical_kind(title).empty() &&
               canonical_kind(choice.spec.name) == canonical_kind(title);
      });
      if (namesake != experiment.methods.end()) {
        work.note_idle(table[key], fmt::format("[method.{}] comes first", namesake->spec.name));
      } else if (experiment.given.run.methods.empty()) {
        work.note_idle(table[key],
                       title + " is not a default method of this command; list it in run.methods");
      } else if (!origin.find || origin.find(table[key]).line == 0) {
        work.note_idle(table[key], title + " is not in run.methods");
      }
    }
  }
}

}  // namespace

void check_idle_keys(const Resolving& work) {
  const Experiment& experiment = work.experiment;
  const RunTable& run = work.study.run;
  check_unread_parameters(work);
  check_hidden_parameters(work);
  check_method_tables(work);
  for (const MethodChoice& choice : experiment.methods) check_method(work, choice.spec);
  if (!work.study.report.target_gaps.empty() && !experiment.problem)
    work.reject("report.target_gaps", "the table of costs needs a [problem]");
  if (!work.study.report.target_gaps.empty() && experiment.problem)
    KeyPath("report.target_gaps").blame([&] { experiment.problem->need_optimum("a gap"); });
  if (run.keep_increments == true && experiment.plan.keep_paths == 0)
    work.note_idle("run.keep_increments", "run.keep_paths is 0");
  if (run.tune == true && std::ranges::all_of(experiment.methods, [](const MethodChoice& choice) {
        return is_integrator(choice.spec.kind);
      }))
    work.note_idle("run.tune", "only schemes and baselines are tuned; list one in run.methods");
}

}  // namespace mirrorflow
