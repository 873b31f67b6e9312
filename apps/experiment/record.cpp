#include <mirrorflow/apps/data/records.hpp>
#include <mirrorflow/apps/experiment/record.hpp>
#include <mirrorflow/apps/output/checksum.hpp>
#include <mirrorflow/discretize/study/schema.hpp>

namespace mirrorflow {

namespace {

/// A number serves for a formula, and a whole number for a real.
std::string meaning_of(const KeyValue& value) {
  return value.is_number() ? fmt::format("\"{}\"", value.number()) : value.spelling();
}

/// Calls `visit` with the dotted key of each value in `table` that `other` lacks or has otherwise.
void each_difference(const KeyValue& table, const KeyValue& other, const std::string& prefix,
                     const std::function<void(const std::string&, const KeyValue&)>& visit) {
  for (const auto& [key, value] : table.table()) {
    const std::string path = prefix + key_text(key);
    if (value.as<KeyValue::Table>() != nullptr) {
      each_difference(value, other[key], path + ".", visit);
    } else if (meaning_of(value) != meaning_of(other[key])) {
      visit(path, value);
    }
  }
}

bool is_unedited(const toml::node* value, const Field& mark) {
  if (!mark.is_text() || mark.string().size() != checksum("").size())
    mark.fail("it must be a checksum that mirrorflow wrote; your own keys go in the tables above [saved]");
  return value != nullptr && checksum(toml_value(*value)) == mark.string();
}

void undo(toml::table& table, const Field& derived, toml::table& given) {
  std::set<std::string> keys;
  for (const auto& keys_of_one : {derived.keys(), keys_in_order(given)})
    keys.insert(keys_of_one.begin(), keys_of_one.end());
  for (const std::string& key : keys) {
    toml::node* original = given.get(key);
    if (derived[key].is_table() || given[key].is_table()) {
      toml::table* inner = table[key].as_table();
      if (inner == nullptr) continue;
      toml::table none;
      undo(*inner, derived[key], given[key].is_table() ? *original->as_table() : none);
      if (inner->empty()) table.erase(key);
    } else if (!derived[key]) {
      table.insert(key, std::move(*original));
    } else if (is_unedited(table.get(key), derived[key])) {
      if (original == nullptr) {
        table.erase(key);
      } else {
        table.insert_or_assign(key, std::move(*original));
      }
    }
  }
}

}  // namespace

bool is_stand_in(const KeyValue& value) {
  return value.as<std::string>() != nullptr && *value.as<std::string>() == stand_in;
}

std::vector<KeyPath> object_keys(const Study& study) {
  std::vector<KeyPath> keys;
  if (study.problem.own_objective) keys.emplace_back("problem.objective");
  if (study.problem.own_geometry) keys.emplace_back("problem.geometry");
  if (study.sde.own_sde) keys.emplace_back("sde.drift");
  for (const MethodTable& method : study.method) {
    if (method.own_scheme) keys.push_back(KeyPath("method") / method.name / "update");
  }
  return keys;
}

KeyValue saved_tables(const Experiment& experiment) {
  Study study = experiment.resolved;
  if (ProblemTable& problem = study.problem; problem.own_data && !problem.own_objective) {
    problem.data = "data.csv";
    problem.header = true;
    if (comment_mark(problem.own_data->names()[0]) > 0) problem.comments = false;
  }
  if (study.run.own_increments) study.run.increments = "increments.csv";
  for (MethodTable& method : study.method) {
    if (std::ranges::count(study.run.methods, method.name) == 0) method.own_scheme = nullptr;
  }
  KeyValue tables = encode(study);
  for (const KeyPath& key : object_keys(study)) key.put(tables, stand_in);
  return tables;
}

std::string record_text(const KeyValue& given, const KeyValue& resolved, const Checksums& files) {
  std::string text = "\n# Delete everything from here on to make each value above count as given.\n";
  const auto add_table = [&](const char* title, const char* comment, const std::string& lines) {
    if (!lines.empty()) text += fmt::format("\n[saved.{}]\n# {}\n{}", title, comment, lines);
  };
  std::string read;
  std::string replaced;
  std::string derived;
  for (const auto& [name, sum] : files) read += fmt::format("{} = \"{}\"\n", key_text(name), sum);
  each_difference(given, resolved, "", [&](const std::string& key, const KeyValue& value) {
    replaced += fmt::format("{} = {}\n", key, value.spelling());
  });
  each_difference(resolved, given, "", [&](const std::string& key, const KeyValue& value) {
    if (!is_stand_in(value)) derived += fmt::format("{} = \"{}\"\n", key, checksum(value.spelling()));
  });
  add_table("files", "Checksums of the files that the run read.", read);
  add_table("given", "What you gave, where the run replaced it.", replaced);
  add_table("derived",
            "Checksums of the values that each run derives anew. One that you edit above counts as given.",
            derived);
  return text;
}

Checksums undo_resolution(toml::table& root, const std::string& file) {
  if (!root.contains("saved")) return {};
  const KeyValue record = key_value(*root.get("saved"));
  const Field saved(record, "saved");
  const bool had_steps = static_cast<bool>(root["run"]["steps"]);
  Checksums files;
  try {
    saved.allow({"files", "given", "derived"});
    for (const std::string& name : saved["files"].keys()) files[name] = saved["files"][name].string();
    toml::table none;
    // A record cannot speak of itself, and undoing that would change it while it is read.
    for (const char* part : {"given", "derived"}) {
      if (std::ranges::count(saved[part].keys(), "saved") > 0)
        saved[part]["saved"].fail("there is no such key here");
    }
    undo(root, saved["derived"], saved["given"] ? *root["saved"]["given"].as_table() : none);
  } catch (const KeyError& error) {
    const Origin origin{.name = file,
                        .find = [&](const KeyPath& key) { return written_at(root, key, file); }};
    origin.explain(error, written_at(root, error.key, file).value);
  }
  root.erase("saved");
  // An edited dt displaces the steps that it was derived from, as a setting would.
  if (!had_steps && root["run"]["dt"] && root["run"]["t1"]) root["run"].as_table()->erase("steps");
  return files;
}

}  // namespace mirrorflow
