#include <mirrorflow/apps/experiment/record.hpp>
#include <mirrorflow/apps/experiment/section.hpp>
#include <mirrorflow/apps/output/checksum.hpp>

namespace mirrorflow {

namespace {

/// A saved experiment cannot hold a function. What stands in for one must stay, so that a rerun is refused.
bool is_stand_in(const toml::node& value) {
  return value.value<std::string_view>() == "a function of the calling program";
}

/// A number serves for a formula, and a whole number for a real.
bool mean_the_same(const toml::node& first, const toml::node& second) {
  const auto meaning = [](const toml::node& value) {
    const std::optional<double> number = value.value<double>();
    return number ? fmt::format("\"{}\"", *number) : toml_value(value);
  };
  return meaning(first) == meaning(second);
}

/// Calls `visit` with the dotted key of each value in `table` that `other` lacks or has otherwise.
void each_difference(const toml::table& table, const toml::table* other, const std::string& prefix,
                     const std::function<void(const std::string&, const toml::node&)>& visit) {
  for (const auto& [key, value] : table) {
    const toml::node* counterpart = other == nullptr ? nullptr : other->get(key);
    const std::string path = prefix + key_text(std::string(key.str()));
    if (const toml::table* inner = value.as_table()) {
      each_difference(*inner, counterpart == nullptr ? nullptr : counterpart->as_table(), path + ".", visit);
    } else if (counterpart == nullptr || !mean_the_same(value, *counterpart)) {
      visit(path, value);
    }
  }
}

bool is_unedited(const toml::node* value, const Field& mark) {
  if (!mark.is_text() || mark.text().size() != checksum("").size())
    mark.fail("it must be a checksum that mirrorflow wrote; your own keys go in the tables above [saved]");
  return value != nullptr && checksum(toml_value(*value)) == mark.text();
}

void undo(toml::table& table, const Section& derived, toml::table& given) {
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

std::string record_text(const toml::table& given, const toml::table& resolved, const Checksums& files) {
  std::string text = "\n# Delete everything from here on to make each value above count as given.\n";
  const auto add_table = [&](const char* title, const char* comment, const std::string& lines) {
    if (!lines.empty()) text += fmt::format("\n[saved.{}]\n# {}\n{}", title, comment, lines);
  };
  std::string read;
  std::string replaced;
  std::string derived;
  for (const auto& [name, sum] : files) read += fmt::format("{} = \"{}\"\n", key_text(name), sum);
  each_difference(given, &resolved, "", [&](const std::string& key, const toml::node& value) {
    replaced += fmt::format("{} = {}\n", key, toml_value(value));
  });
  each_difference(resolved, &given, "", [&](const std::string& key, const toml::node& value) {
    if (!is_stand_in(value)) derived += fmt::format("{} = \"{}\"\n", key, checksum(toml_value(value)));
  });
  add_table("files", "Checksums of the files that the run read.", read);
  add_table("given", "What you gave, where the run replaced it.", replaced);
  add_table("derived",
            "Checksums of the values that each run derives anew. One that you edit above counts as given.",
            derived);
  return text;
}

Checksums undo_resolution(toml::table& root, const std::string& file) {
  toml::node* found = root.get("saved");
  if (found == nullptr) return {};
  Section(Field(found, "saved", file)).allow({"files", "given", "derived"});
  toml::table record = std::move(*found->as_table());
  root.erase("saved");
  const Section saved = Field(&record, "saved", file);
  saved.ensure("given");
  const bool had_steps = static_cast<bool>(root["run"]["steps"]);
  undo(root, saved["derived"], *record["given"].as_table());
  // An edited dt displaces the steps that it was derived from, as a setting would.
  if (!had_steps && root["run"]["dt"] && root["run"]["t1"]) root["run"].as_table()->erase("steps");

  Checksums files;
  const Section sums = saved["files"];
  for (const std::string& name : sums.keys()) files[name] = sums[name].text();
  return files;
}

}  // namespace mirrorflow
