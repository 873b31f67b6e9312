#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/experiment/readers.hpp>
#include <mirrorflow/lib/product.hpp>

#include <boost/container_hash/hash.hpp>
#include <fmt/format.h>

#include <algorithm>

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
  const auto problem = root["problem"] ? std::make_shared<const Problem>(read_problem(reading)) : nullptr;
  // Formulas that single out coordinates must run in the user's basis, and only reading them tells.
  bool may_rotate = true;
  if (is_flow) {
    read_flow(reading, *problem);
  } else {
    may_rotate = read_sde(reading, problem);
  }
  read_methods(reading);
  if (!read_claims(reading) || !may_rotate || !problem || !problem->geometry().is_rotation_invariant() ||
      !experiment.supplied.schemes.empty())
    return;
  if (is_flow) {
    experiment.model.sde = experiment.model.flow->flow = experiment.model.flow->flow->rotated();
    experiment.problem = experiment.model.flow->flow->shared_problem();
  } else {
    read_sde(reading, std::make_shared<const Problem>(problem->rotated()));
  }
  read_claims(reading);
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

std::string Experiment::read_input(const std::filesystem::path& path) {
  std::string text = read_text(path);
  input_files.push_back(path);
  boost::hash_combine(fingerprint, std::hash<std::string>{}(text));
  return text;
}

Matrix Experiment::turned_increments(Matrix increments, bool to_working) const {
  if (!problem || problem->basis().size() == 0) return increments;
  const Index d = problem->dimension();
  for (Index first = 0; first + d <= increments.cols(); first += d) {
    const Tile block = increments.middleCols(first, d);
    multiply(block, to_working ? view(problem->basis()) : view(problem->basis()).transposed(),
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
  experiment.supplied = source.supplied;
  experiment.supplied.large_q = tables.large_q;
  experiment.fingerprint = std::hash<std::string>{}(source.text);
  boost::hash_combine(experiment.fingerprint,
                      std::hash<std::string>{}(fmt::format("{}\n{}", static_cast<int>(command),
                                                           fmt::join(source.overrides, "\n"))));
  const Reading reading{experiment, Field(&experiment.resolved, "", experiment.name), source.folder};
  check_keys(reading.root, "", {"problem", "noise", "flow", "sde", "claim", "run", "method", "report"});
  for (const auto& [title, keys] : known_keys) check_keys(reading.root[title], title, keys);
  const Section run = reading.root.ensure("run");
  experiment.step_is_given = run["dt"] || run["steps"];
  read_model(reading);
  read_run(reading);
  // With full paths, the resolved experiment runs from anywhere.
  const auto pin = [&](const Section& section, const std::string& key) {
    if (section[key])
      section.set(key,
                  std::filesystem::weakly_canonical(std::filesystem::absolute(reading.locate(section[key])))
                      .string());
  };
  if (!source.supplied.data) pin(reading.root["problem"], "data");
  if (!source.supplied.increments) pin(reading.root["run"], "increments");
  return experiment;
}

}  // namespace mirrorflow
