#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/experiment/readers.hpp>
#include <mirrorflow/apps/output/checksum.hpp>
#include <mirrorflow/apps/output/folder.hpp>
#include <mirrorflow/lib/linalg/product.hpp>

#include <boost/container_hash/hash.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace mirrorflow {

namespace {

const std::map<std::string, std::vector<std::string>> known_keys{
    {"problem", problem_keys()},
    {"noise", {"sigma", "q", "batch"}},
    {"flow", {"name", "A", "beta", "s", "parameters", "mu", "delta"}},
    {"sde",
     {"state", "x0", "parameters", "drift", "diffusion", "calculus", "nonnegative", "observe", "exact",
      "lyapunov"}},
    {"claim", {"energy", "rate", "offset", "exponent"}},
    {"run",
     {"methods", "t0", "dt", "t1", "steps", "paths", "seed", "save_at", "save_steps", "save_every",
      "keep_paths", "increments", "keep_increments", "tune", "levels"}},
    {"report", {"coordinates", "target_gaps"}}};

void check_keys(const Section& section, const std::string& title, const std::vector<std::string>& known) {
  for (const std::string& key : section.keys()) {
    if (std::ranges::find(known, key) != known.end()) continue;
    for (const auto& [home, keys] : known_keys) {
      if (std::ranges::find(keys, key) != keys.end())
        section[key].fail(
            fmt::format("this key belongs under [{}]{}", home, title.empty() ? "" : ", not [" + title + "]"));
    }
  }
  section.allow(known);
}

/// Noise is drawn along the axes of the rotated problem whenever the equation allows it. Methods, claims and
/// observables decide only whether the run uses that basis too, so they change no path.
void rotate(const Reading& reading, const std::shared_ptr<const Problem>& problem, bool formulas_allow) {
  Experiment& experiment = reading.experiment;
  Model& model = experiment.model;
  if (!formulas_allow && model.sde->noise().kind == NoiseKind::none) return;
  const auto rotated = std::make_shared<const Problem>(problem->rotated());
  if (rotated->basis().size() == 0) return;
  experiment.noise_axes = rotated;
  experiment.problem = formulas_allow ? rotated : problem;
  if (model.flow) {
    FlowDefinition definition = model.flow->flow->definition();
    if (!formulas_allow) definition.noise.sigma = sigma_along_axes(definition.noise.sigma, rotated);
    model.sde = model.flow->flow = std::make_shared<MirrorFlow>(experiment.problem, definition);
  } else {
    read_sde(reading, experiment.problem);
  }
  read_claims(reading);
}

void read_model(const Reading& reading) {
  Experiment& experiment = reading.experiment;
  const Section& root = reading.root;
  const bool is_flow = !root["sde"];
  if (is_flow && !root["problem"])
    root["problem"].fail("an experiment needs a [problem] or an [sde]; `mirrorflow example` lists some");
  for (const char* title : {"noise", "flow"}) {
    if (!is_flow && root[title])
      root[title].fail("an [sde] has its own drift and diffusion, so it takes no [noise] or [flow]");
  }
  if (experiment.supplied.objective) {
    for (const auto& keys : {data_keys(), {"Q", "b", "f", "variables", "ridge"}})
      reading.ignore(root["problem"], keys, "on an objective that is a function");
  }
  const auto problem = root["problem"] ? std::make_shared<const Problem>(read_problem(reading)) : nullptr;
  // Formulas that single out coordinates must run in the user's basis, and only reading them tells.
  Rotatable parts;
  if (is_flow) {
    read_flow(reading, *problem);
    parts = {experiment.model.flow->flow->definition().noise.allows_rotation(), true};
  } else {
    parts = read_sde(reading, problem);
  }
  read_methods(reading);
  const bool formulas_allow =
      read_claims(reading) && parts.observables && experiment.supplied.schemes.empty();
  if (parts.equation && problem->geometry().is_rotation_invariant()) rotate(reading, problem, formulas_allow);
}

/// Links are followed only where `..` needs it, so that a project which links to its data can move.
std::filesystem::path full_path(const std::filesystem::path& folder, const std::string& name) {
  const std::filesystem::path path = std::filesystem::canonical(folder / ".") / name;
  std::error_code missing;
  return std::filesystem::equivalent(path, path.lexically_normal(), missing)
             ? path.lexically_normal()
             : std::filesystem::weakly_canonical(path);
}

/// Gives files their full paths, and names those that differ from what a saved experiment read.
void pin_files(const Reading& reading, const Checksums& saved) {
  Experiment& experiment = reading.experiment;
  const Checksums as_read = std::exchange(experiment.checksums, {});
  for (const auto& [title, key] : file_keys) {
    const Section section = reading.root[title];
    if (!section[key]) continue;
    const std::string name = section[key].text();
    if (const auto read = as_read.find((reading.folder / name).string()); read != as_read.end()) {
      if (saved.contains(name) && saved.at(name) != read->second) {
        experiment.notes.push_back(fmt::format(
            "{}: {} has changed since this experiment was saved, so the results need not be the saved ones",
            section[key].key(), read->first));
      }
      section.set(key, full_path(reading.folder, name).string());
      experiment.checksums[section[key].text()] = read->second;
    }
  }
}

/// What stands for the user's files and arrays is not derived: no later run could find it again.
void count_inputs_as_given(Experiment& experiment) {
  const Section given = Field(&experiment.given, "", experiment.name);
  const auto keep = [&](const std::string& title, const std::string& key) {
    Section(given[title]).erase(key);
    if (const toml::node* value = experiment.resolved[title][key].node())
      given.ensure(title).set(key, *value);
  };
  for (const auto& [title, key] : file_keys) keep(title, key);
  if (!experiment.supplied.data) return;
  for (const std::string& key : data_keys()) keep("problem", key);
}

}  // namespace

std::filesystem::path Reading::locate(const Field& field) const {
  std::filesystem::path path = folder / field.text();
  if (std::error_code error; !std::filesystem::exists(path, error))
    field.fail(fmt::format("there is no file {} (paths are relative to the experiment file)", path.string()));
  return path;
}

void Reading::ignore(const Section& section, const std::vector<std::string>& keys,
                     std::string_view reason) const {
  for (const std::string& key : keys) {
    if (section[key]) experiment.notes.push_back(fmt::format("{} has no effect {}", key, reason));
    section.erase(key);
  }
}

void Reading::note_idle(const Field& field, std::string_view reason) const {
  experiment.notes.push_back(fmt::format("{} has no effect, since {}", field.key(), reason));
}

void Reading::reject(const std::vector<std::string>& tables, const std::string& key,
                     std::string_view reason) const {
  Section section = root;
  Section given = Field(&experiment.given, "", experiment.name);
  for (const std::string& title : tables) {
    section = section[title];
    given = given[title];
  }
  if (!is_saved) section[key].fail(fmt::format("it has no effect, since {}; leave it out", reason));
  note_idle(section[key], reason);
  // The file that this run saves has a record, in which the key must not pass for the user's.
  given.erase(key);
}

Scope Reading::parameters(const Section& table) const {
  Scope of_problem;
  read_parameters(Section(root["problem"])["parameters"], of_problem);
  Scope scope;
  scope.fallbacks = std::move(of_problem.values);
  read_parameters(table["parameters"], scope);
  return scope;
}

std::string Experiment::read_input(const std::filesystem::path& path) {
  std::string text = read_text(path);
  input_files.push_back(path);
  boost::hash_combine(fingerprint, checksums[path.string()] = checksum(text));
  return text;
}

Matrix Experiment::turned_increments(Matrix increments, bool to_working) const {
  if (!noise_axes) return increments;
  const Index d = noise_axes->dimension();
  for (Index first = 0; first + d <= increments.cols(); first += d) {
    const Tile block = increments.middleCols(first, d);
    multiply(block, to_working ? view(noise_axes->basis()) : view(noise_axes->basis()).transposed(),
             {increments.col(first).data(), increments.rows(), d});
  }
  return increments;
}

Experiment read_experiment(const Source& source, Command command) {
  Experiment experiment;
  experiment.command = command;
  experiment.name = source.name;
  Tables tables = source.parse();
  experiment.resolved = std::move(tables.root);
  experiment.given = experiment.resolved;
  experiment.supplied = source.supplied;
  experiment.supplied.large_q = tables.large_q;
  experiment.fingerprint = std::hash<std::string>{}(source.text);
  boost::hash_combine(experiment.fingerprint,
                      std::hash<std::string>{}(fmt::format("{}\n{}", static_cast<int>(command),
                                                           fmt::join(source.overrides, "\n"))));
  const Reading reading{
      experiment, Field(&experiment.resolved, "", experiment.name), source.folder,
      source.text.starts_with(resolved_mark) && source.text.find("[saved.") == std::string::npos};
  check_keys(reading.root, "", {"problem", "noise", "flow", "sde", "claim", "run", "method", "report"});
  for (const auto& [title, keys] : known_keys) check_keys(reading.root[title], title, keys);
  const Section run = reading.root.ensure("run");
  experiment.step_is_given = run["dt"] || run["steps"];
  read_model(reading);
  read_run(reading);
  check_idle_keys(reading);
  pin_files(reading, tables.checksums);
  count_inputs_as_given(experiment);
  return experiment;
}

}  // namespace mirrorflow
