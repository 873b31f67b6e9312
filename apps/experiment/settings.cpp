#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/experiment/settings.hpp>
#include <mirrorflow/discretize/study/schema.hpp>

#include <boost/algorithm/string/case_conv.hpp>

namespace mirrorflow {

namespace {

constexpr toml::source_index added_keys_line = 1 << 28;

/// An objective of another kind displaces the file's, with the keys that only that one takes.
void drop_other_objectives(const toml::table& changes, toml::table& problem) {
  struct Kind {
    std::vector<std::string> names, sources, other_keys;
  };
  std::vector<Kind> kinds{{{"least-squares", "logistic"}, {"data", "synthetic"}, data_keys()},
                          {{"quadratic"}, {"Q"}, problem_keys({KeyUse::quadratic})},
                          {{"formula"}, {"f"}, problem_keys({KeyUse::formula})}};
  const auto is_given = [&](const Kind& kind) {
    return std::ranges::any_of(kind.sources, [&](const auto& key) { return !!changes["problem"][key]; });
  };
  if (std::ranges::none_of(kinds, is_given)) return;
  for (const Kind& kind : kinds) {
    if (is_given(kind)) continue;
    if (std::ranges::count(kind.names, problem["objective"].value_or(std::string())) > 0)
      problem.erase("objective");
    for (const auto& keys : {kind.sources, kind.other_keys}) {
      for (const std::string& key : keys) problem.erase(key);
    }
  }
}

/// TOML for a value as other languages write it, such as .5 or True.
std::optional<std::string> respelled(std::string_view word) {
  std::string text = boost::to_lower_copy(std::string(word), std::locale::classic());
  if (text == "true" || text == "false") return text;
  const std::optional<double> number = parse_number(word);
  // Digits with leading zeros may be a name.
  if (!number || text.find_first_not_of("0123456789") == std::string::npos) return std::nullopt;
  text.clear();
  append_real(*number, text);
  return text;
}

/// The same for each entry of a list or a table.
std::string with_entries_respelled(std::string_view value) {
  std::string result;
  while (!value.empty()) {
    const bool quoted = value[0] == '"' || value[0] == '\'';
    std::size_t length = quoted ? 1 : std::max<std::size_t>(value.find_first_of("[]{},=\"' \t"), 1);
    while (quoted && length < value.size() && value[length] != value[0])
      length += value[0] == '"' && value[length] == '\\' ? 2 : 1;
    const std::string_view word = value.substr(0, quoted ? length + 1 : length);
    value.remove_prefix(word.size());
    result += (trimmed(value).starts_with('=') ? std::nullopt : respelled(word)).value_or(std::string(word));
  }
  return result;
}

}  // namespace

void merge_settings(toml::table& from, toml::table& into) {
  for (auto&& entry : from) {
    toml::table* inner = entry.second.as_table();
    toml::table* existing = into[entry.first].as_table();
    if (inner != nullptr && !inner->is_inline() && existing != nullptr) {
      merge_settings(*inner, *existing);
    } else {
      // A new key goes after the file's own, and keeps its place among the other new ones.
      toml::source_region place = entry.first.source();
      place.begin.line += added_keys_line;
      into.insert_or_assign(toml::key(entry.first.str(), place), std::move(entry.second));
    }
  }
}

void drop_rivals(const toml::table& changes, toml::table& root) {
  const std::vector<std::pair<const char*, std::vector<const char*>>> rivals{
      {"run", {"save_at", "save_steps", "save_every"}},
      {"flow", {"A", "beta"}},
      {"noise", {"sigma", "batch"}},
      {"problem", {"data", "synthetic"}},
      {"run", {"t1", "steps"}}};
  if (toml::table* problem = root["problem"].as_table()) drop_other_objectives(changes, *problem);
  for (const auto& rival : rivals) {
    toml::table* table = root[rival.first].as_table();
    const auto changed = [&](const char* key) { return static_cast<bool>(changes[rival.first][key]); };
    if (table == nullptr || std::ranges::none_of(rival.second, changed)) continue;
    if (rival.second[0] == std::string_view("t1") && !table->contains("dt") && !changed("dt")) continue;
    for (const char* key : rival.second) {
      if (!changed(key)) table->erase(key);
    }
  }
  if (toml::table* run = root["run"].as_table();
      run != nullptr && changes["run"]["dt"] && run->contains("t1") && !changes["run"]["steps"])
    run->erase("steps");
}

toml::table parse_assignment(const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos)
    refuse("the setting {} must have the form key=value, such as run.paths=1000", shown(assignment));
  const std::string value(trimmed(std::string_view(assignment).substr(equals + 1)));
  const bool is_bare = value.find_first_not_of("[{\"'") == 0;
  const std::string lenient =
      assignment.substr(0, equals + 1) +
      (is_bare ? respelled(value).value_or(KeyValue(value).spelling()) : with_entries_respelled(value));
  std::string fault;
  for (const std::string& spelling : {assignment, lenient}) {
    try {
      return toml::parse(spelling);
    } catch (const toml::parse_error& error) {
      fault = error.description();
    }
  }
  refuse("the setting {} is not TOML: {}", shown(assignment), fault);
}

}  // namespace mirrorflow
