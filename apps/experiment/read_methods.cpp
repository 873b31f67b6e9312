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
  const Section tables = reading.root["method"];
  // A method listed by one of its names finds its settings under another.
  std::string title = name;
  for (const std::string& other : tables.keys()) {
    if (!tables[name] && !canonical_kind(name).empty() && canonical_kind(other) == canonical_kind(name) &&
        !Section(tables[other])["kind"])
      title = other;
  }
  const Section table = tables[title];
  MethodChoice choice{{name, read_kind(reading, table, name, mention)}, 0};
  MethodSpec& spec = choice.spec;
  const bool integrator = is_integrator(spec.kind);
  std::vector<std::string> keys = setting_names(spec.kind);
  for (const std::string& key : keys) {
    if (table[key]) spec.settings[key] = table[key].formula_text();
  }
  if (table["flow"]) spec.flow = table["flow"].choice(flow_names());
  keys.insert(keys.end(), {"kind", "flow", "energy", "rate", "offset"});
  if (integrator) keys.emplace_back("substeps");
  if (spec.kind == "formula") keys.insert(keys.end(), {"update", "state", "allowance"});
  table.allow(keys);

  if (const auto supplied = experiment.supplied.schemes.find(name);
      supplied != experiment.supplied.schemes.end()) {
    spec.scheme = supplied->second;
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

}  // namespace

void read_methods(const Reading& reading) {
  Experiment& experiment = reading.experiment;
  const Section tables = reading.root["method"];
  std::vector<std::string> usual = default_methods(experiment);
  std::vector<std::string> own = tables.keys();
  for (const auto& entry : experiment.supplied.schemes) own.push_back(entry.first);
  for (const std::string& name : own) {
    read_method(reading, name, tables[name]);
    if (canonical_kind(name).empty() && std::ranges::find(usual, name) == usual.end()) usual.push_back(name);
  }
  for (const Field& mention : Section(reading.root["run"]).with_default("methods", to_array(usual)).list()) {
    const std::string name = mention.text();
    if (name.empty() || std::ranges::any_of(name, [](char c) { return c >= 0 && c < ' '; }))
      mention.fail("a method's name must be one line of text");
    if (std::ranges::count(experiment.methods, name,
                           [](const MethodChoice& choice) { return choice.spec.name; }) > 0) {
      mention.fail(
          "it is listed twice; to run one kind twice, give one a name of its own with [method.NAME] and "
          "kind");
    }
    const MethodChoice& choice = experiment.methods.emplace_back(read_method(reading, name, mention));
    (tables[name] ? tables[name] : mention).blame([&] { make_method(choice.spec, experiment.model); });
  }
}

}  // namespace mirrorflow
