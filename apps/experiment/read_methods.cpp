#include <mirrorflow/apps/experiment/readers.hpp>

#include <algorithm>
#include <bit>

namespace mirrorflow {

namespace {

std::vector<std::string> default_methods(const Experiment& experiment) {
  const NoiseKind noise = experiment.model.sde->noise().kind;
  const Command command = experiment.command;
  if (!experiment.model.flow) {
    if (command == Command::compare) return {"reference", "euler-maruyama"};
    return {command == Command::verify ? "reference" : "euler-maruyama"};
  }
  if (command == Command::simulate) return {noise == NoiseKind::none ? "reference" : "euler-maruyama"};
  std::vector<std::string> names{"implicit", "hybrid"};
  if (noise != NoiseKind::sampled && command != Command::order) names.insert(names.begin(), "reference");
  if (experiment.model.flow->flow->definition().accelerated) names.emplace_back("three-sequence");
  return names;
}

/// Whether the user says what the method is, so that its name means nothing.
bool defines_itself(const Reading& reading, const std::string& name) {
  const Section table = Section(reading.root["method"])[name];
  return table["kind"] || table["update"] || reading.experiment.supplied.schemes.contains(name);
}

std::string read_kind(const Reading& reading, const Section& table, const std::string& name,
                      const Field& mention) {
  if (reading.experiment.supplied.schemes.contains(name) || (table["update"] && !table["kind"]))
    return "formula";
  const std::string written = table["kind"] ? table["kind"].text() : name;
  std::string kind = canonical_kind(written);
  std::vector<std::string> known = method_kinds();
  if (kind.empty() && table["kind"]) table["kind"].fail(suggestion(written, known));
  if (kind.empty() && table)
    table.fail("a method under a name of your own needs a kind or an update; " + suggestion(name, known));
  for (const std::string& own : Section(reading.root["method"]).keys()) known.push_back(own);
  if (kind.empty()) mention.fail("there is no such method; " + suggestion(name, known));
  return kind;
}

std::optional<int> read_level(const Field& substeps) {
  if (substeps.is_text() && substeps.text() == "auto") return std::nullopt;
  const auto count =
      substeps.is_text() ? 0 : static_cast<std::size_t>(substeps.integer(1, Index{1} << max_level));
  if (!std::has_single_bit(count)) substeps.fail("it must be a power of two, or \"auto\"");
  return std::countr_zero(count);
}

SchemeFormulas read_formulas(const Section& table) {
  SchemeFormulas formulas;
  for (const Field& update : table["update"].list()) formulas.updates.push_back(update.text());
  const Section states = table["state"];
  for (const std::string& name : states.keys())
    formulas.states.emplace_back(name, states[name].formula_text());
  if (table["allowance"]) formulas.allowance = table["allowance"].formula_text();
  return formulas;
}

MethodChoice read_method(const Reading& reading, const std::string& name, const Field& mention) {
  const Experiment& experiment = reading.experiment;
  const Section table = Section(reading.root["method"])[name];
  const auto setting = [&](const std::string& key) { return method_table(reading, name, key)[key]; };
  MethodChoice choice{{name, read_kind(reading, table, name, mention)}, 0};
  MethodSpec& spec = choice.spec;
  const bool integrator = is_integrator(spec.kind);
  std::vector<std::string> keys = setting_names(spec.kind);
  for (const std::string& key : keys) {
    if (setting(key)) spec.settings[key] = setting(key).formula_text();
  }
  if (setting("flow")) spec.flow = setting("flow").choice(flow_names());
  keys.insert(keys.end(), {"kind", "flow", "energy", "rate", "offset"});
  if (integrator) keys.emplace_back("substeps");
  if (spec.kind == "formula") keys.insert(keys.end(), {"update", "state", "allowance"});
  table.allow(keys);

  if (const auto supplied = experiment.supplied.schemes.find(name);
      supplied != experiment.supplied.schemes.end()) {
    spec.scheme = supplied->second;
    reading.ignore(table, {"kind", "update", "state", "allowance"}, "on a step that is a function");
  } else if (spec.kind == "formula") {
    spec.formulas = read_formulas(table);
  }
  const bool automatic = (experiment.model.flow || !experiment.step_is_given) &&
                         experiment.command != Command::order &&
                         !Section(reading.root["run"])["increments"] && !experiment.supplied.increments;
  if (spec.kind == "reference"
          ? experiment.model.sde->noise().kind != NoiseKind::none && experiment.command != Command::order
          : integrator && automatic)
    choice.level.reset();
  if (table["substeps"]) choice.level = read_level(table["substeps"]);
  if (spec.kind == "reference" && experiment.model.sde->noise().kind == NoiseKind::none) choice.level = 0;
  return choice;
}

/// The table of a method that does not run must still be one that could.
void check_unlisted(const Reading& reading, const MethodSpec& spec, const Section& table) {
  const Experiment& experiment = reading.experiment;
  // As a default it is left out where the flow has none, so its table may wait for another flow.
  const bool left_out = spec.kind == "three-sequence" && spec.flow.empty() && experiment.model.flow &&
                        !experiment.model.flow->flow->definition().accelerated;
  try {
    if (!left_out) make_method(spec, experiment.model);
  } catch (const InputError& error) {
    if (!reading.is_saved) table.fail(error.what());
    reading.reject({"method"}, spec.name, "that method could not run here");
  }
}

}  // namespace

Section method_table(const Reading& reading, const std::string& name, const std::string& key) {
  const Section tables = reading.root["method"];
  Section own = tables[name];
  if (own[key] || defines_itself(reading, name) || canonical_kind(name).empty()) return own;
  const Field listed = Section(reading.root["run"])["methods"];
  for (const std::string& other : tables.keys()) {
    if (canonical_kind(other) != canonical_kind(name) || defines_itself(reading, other)) continue;
    // Two names of one kind that both run, and both have a table, keep to their own.
    const bool apart =
        !own.keys().empty() && listed && std::ranges::count(listed.list(), other, &Field::text) > 0;
    if (!apart && Section(tables[other])[key]) return tables[other];
  }
  return own;
}

void read_methods(const Reading& reading) {
  Experiment& experiment = reading.experiment;
  const Section tables = reading.root["method"];
  std::vector<std::string> usual = default_methods(experiment);
  std::vector<std::string> own = tables.keys();
  for (const auto& entry : experiment.supplied.schemes) own.push_back(entry.first);
  std::vector<MethodSpec> defined;
  for (const std::string& name : own) {
    const std::string& kind = defined.emplace_back(read_method(reading, name, tables[name]).spec).kind;
    if (defines_itself(reading, name) && (kind != name || kind == "formula") &&
        std::ranges::count(usual, name) == 0)
      usual.push_back(name);
  }
  const auto is_listed = [&](const std::string& name) {
    return std::ranges::any_of(experiment.methods,
                               [&](const MethodChoice& choice) { return choice.spec.name == name; });
  };
  for (const Field& mention : Section(reading.root["run"]).with_default("methods", to_array(usual)).list()) {
    const std::string name = mention.text();
    if (name.empty() || std::ranges::any_of(name, [](char c) { return c >= 0 && c < ' '; }))
      mention.fail("a method's name must be one line of text");
    if (is_listed(name)) {
      mention.fail(
          "it is listed twice; to run one kind twice, give one a name of its own with [method.NAME] and "
          "kind");
    }
    const MethodChoice& choice = experiment.methods.emplace_back(read_method(reading, name, mention));
    (tables[name] ? tables[name] : mention).blame([&] { make_method(choice.spec, experiment.model); });
  }
  for (const MethodSpec& spec : defined) {
    if (!is_listed(spec.name)) check_unlisted(reading, spec, tables[spec.name]);
  }
}

}  // namespace mirrorflow
