#include <mirrorflow/discretize/study/resolving.hpp>

#include <algorithm>
#include <bit>

namespace mirrorflow {

namespace {

std::vector<std::string> default_methods(const Experiment& experiment) {
  const NoiseKind noise = experiment.model.sde->noise().kind;
  const Command command = experiment.command;
  if (!experiment.model.flow) {
    if (command == Command::compare) return {"reference", "euler-maruyama"};
    return {command == Command::verify || command == Command::prove ? "reference" : "euler-maruyama"};
  }
  if (command == Command::simulate) return {noise == NoiseKind::none ? "reference" : "euler-maruyama"};
  std::vector<std::string> names{"implicit", "hybrid"};
  if (!experiment.model.flow->flow->problem().has_smoothness()) std::erase(names, "implicit");
  if (noise != NoiseKind::sampled && command != Command::order && command != Command::prove)
    names.insert(names.begin(), "reference");
  if (experiment.model.flow->flow->definition().accelerated) names.emplace_back("three-sequence");
  return names;
}

/// An empty one if the study has none of this name.
const MethodTable& table_for(const Study& study, const std::string& name) {
  static const MethodTable none;
  const auto found = std::ranges::find(study.method, name, &MethodTable::name);
  return found == study.method.end() ? none : *found;
}

/// Whether the user says what the method is, so that its name means nothing.
bool defines_itself(const MethodTable& table) {
  return table.kind || !table.update.empty() || table.own_scheme;
}

std::string kind_of(const Resolving& work, const std::string& name, const KeyPath& mention) {
  const MethodTable& table = table_for(work.study, name);
  if (defines_itself(table) && !table.kind) return "formula";
  std::string kind = canonical_kind(table.kind.value_or(name));
  if (!kind.empty()) return kind;
  std::vector<std::string> known = method_kinds();
  const Field given = work.given("method")[name];
  if (table.kind) given["kind"].fail(suggestion(*table.kind, known));
  if (given)
    given.fail("a method under a name of your own needs a kind or an update; " + suggestion(name, known));
  for (const MethodTable& own : work.study.method) known.push_back(own.name);
  mention.fail("there is no such method; " + suggestion(name, known));
}

SchemeFormulas scheme_formulas(const MethodTable& table, const KeyPath& key) {
  (key / "update").need_entries(table.update.size());
  SchemeFormulas formulas{table.update};
  for (const auto& [name, start] : table.state)
    formulas.states.emplace_back(name, Field(start, key / "state" / name).formula_text());
  if (table.allowance) formulas.allowance = Field(table.allowance, key / "allowance").formula_text();
  return formulas;
}

/// Nothing for automatic substeps.
std::optional<int> level_of(const Resolving& work, const MethodSpec& spec) {
  const Experiment& experiment = work.experiment;
  const bool is_reference = spec.kind == "reference";
  if (is_reference && experiment.model.sde->noise().kind == NoiseKind::none) return 0;
  if (const KeyValue& substeps = table_for(work.study, spec.name).substeps) {
    if (!substeps.is_number()) return std::nullopt;
    return std::countr_zero(static_cast<std::size_t>(substeps.number()));
  }
  const RunTable& run = work.study.run;
  const bool automatic =
      is_reference || (is_integrator(spec.kind) && !run.increments && !run.own_increments &&
                       (experiment.model.flow || !experiment.step_is_given()));
  return automatic && experiment.command != Command::order ? std::nullopt : std::optional(0);
}

MethodChoice method_choice(const Resolving& work, const std::string& name, const KeyPath& mention) {
  const MethodTable& table = table_for(work.study, name);
  const Field given = work.given("method")[name];
  MethodSpec spec{name, kind_of(work, name, mention)};
  const std::vector<std::string> settings = setting_names(spec.kind);
  for (const std::string& key : settings) {
    if (const Field setting = work.given("method")[method_home(work, name, key)][key])
      spec.settings[key] = setting.formula_text();
  }
  spec.flow = table_for(work.study, method_home(work, name, "flow")).flow.value_or("");

  std::vector<std::string> keys = settings;
  for (const SchemaKey& key : method_keys()) {
    const bool applies = key.use == KeyUse::integrator ? is_integrator(spec.kind)
                                                       : key.use != KeyUse::formula || spec.kind == "formula";
    if (applies && !key.name.empty()) keys.emplace_back(key.name);
  }
  given.allow(keys);
  for (const auto& setting : table.settings) {
    if (std::ranges::count(settings, setting.first) == 0)
      given[setting.first].fail("it is a member of the method's table, and not one of its settings");
  }
  spec.scheme = table.own_scheme;
  if (spec.kind == "formula" && !spec.scheme) spec.formulas = scheme_formulas(table, given);
  return {spec, level_of(work, spec)};
}

/// The table of a method that does not run must still be one that could.
void check_unlisted(const Resolving& work, const MethodSpec& spec) {
  const Model& model = work.experiment.model;
  // As a default it is left out where the flow has none, so its table may wait for another flow.
  const bool left_out = spec.kind == "three-sequence" && spec.flow.empty() && model.flow &&
                        !model.flow->flow->definition().accelerated;
  try {
    if (!left_out) make_method(spec, model);
  } catch (const InputError& error) {
    if (!work.study.origin.is_saved) work.given("method")[spec.name].fail(error.what());
    work.reject(KeyPath("method") / spec.name, "that method could not run here");
  }
}

}  // namespace

std::string method_home(const Resolving& work, const std::string& name, const std::string& key) {
  const KeyValue& tables = work.tables["method"];
  if (tables[name][key] || defines_itself(table_for(work.study, name)) || canonical_kind(name).empty())
    return name;
  for (const MethodTable& other : work.study.method) {
    if (canonical_kind(other.name) != canonical_kind(name) || defines_itself(other)) continue;
    // Two names of one kind that both run, and both have a table, keep to their own.
    const bool apart =
        !tables[name].table().empty() && std::ranges::count(work.study.run.methods, other.name) > 0;
    if (!apart && tables[other.name][key]) return other.name;
  }
  return name;
}

void resolve_methods(Resolving& work) {
  Experiment& experiment = work.experiment;
  std::vector<std::string> usual = default_methods(experiment);
  // Whoever defines a method and asks for a proof means that one.
  if (experiment.command == Command::prove && std::ranges::any_of(work.study.method, defines_itself))
    usual.clear();
  std::vector<MethodSpec> defined;
  for (const std::string& name : work.given("method").keys()) {
    if (table_for(work.study, name).own_scheme)
      work.ignore(KeyPath("method") / name, {"kind", "update", "state", "allowance"},
                  "on a step that is a function");
    const std::string& kind =
        defined.emplace_back(method_choice(work, name, KeyPath("method") / name).spec).kind;
    if (defines_itself(table_for(work.study, name)) &&
        (kind != name || kind == "formula" || experiment.command == Command::prove) &&
        std::ranges::count(usual, name) == 0)
      usual.push_back(name);
  }
  std::vector<std::string>& names = work.study.run.methods;
  if (names.empty()) names = usual;
  for (auto name = names.begin(); name != names.end(); ++name) {
    const KeyPath mention = KeyPath("run.methods") / experiment.methods.size();
    if (name->empty() || std::ranges::any_of(*name, [](char c) { return c >= 0 && c < ' '; }))
      mention.fail("a method's name must be one line of text");
    if (std::find(names.begin(), name, *name) != name) {
      mention.fail(
          "it is listed twice; to run one kind twice, give one a name of its own with [method.NAME] and "
          "kind");
    }
    const MethodChoice& choice = experiment.methods.emplace_back(method_choice(work, *name, mention));
    const Field table = work.given("method")[*name];
    (table ? KeyPath(table) : mention).blame([&] { make_method(choice.spec, experiment.model); });
  }
  for (const MethodSpec& spec : defined) {
    if (std::ranges::count(names, spec.name) == 0) check_unlisted(work, spec);
  }
}

}  // namespace mirrorflow
