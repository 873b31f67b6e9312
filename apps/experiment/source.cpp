#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/experiment/readers.hpp>
#include <mirrorflow/apps/experiment/record.hpp>
#include <mirrorflow/apps/experiment/source.hpp>
#include <mirrorflow/lib/error.hpp>

#include <boost/algorithm/string/case_conv.hpp>

namespace mirrorflow {

namespace {

constexpr toml::source_index added_keys_line = 1 << 28;

/// A table in { } replaces; one reached by a dotted key merges.
void merge(toml::table& from, toml::table& into) {
  for (auto&& entry : from) {
    toml::table* inner = entry.second.as_table();
    toml::table* existing = into[entry.first].as_table();
    if (inner != nullptr && !inner->is_inline() && existing != nullptr) {
      merge(*inner, *existing);
    } else {
      // A new key goes after the file's own, and keeps its place among the other new ones.
      toml::source_region place = entry.first.source();
      place.begin.line += added_keys_line;
      into.insert_or_assign(toml::key(entry.first.str(), place), std::move(entry.second));
    }
  }
}

/// An objective of another kind displaces the file's, with the keys that only that one takes.
void drop_other_objectives(const toml::table& changes, toml::table& problem) {
  struct Kind {
    std::vector<std::string> names, sources, other_keys;
  };
  std::vector<Kind> kinds{{{"least-squares", "logistic"}, {"data", "synthetic"}, data_keys()},
                          {{"quadratic"}, {"Q"}, {"b"}},
                          {{"formula"}, {"f"}, {"variables"}}};
  kinds[0].other_keys.emplace_back("ridge");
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

/// An override displaces the file's other ways of saying the same thing.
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

Source Source::from_file(const std::filesystem::path& path) {
  return {path.string(), read_text(path), path.parent_path()};
}

toml::table parse_assignment(const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos)
    refuse("the setting {} must have the form key=value, such as run.paths=1000", shown(assignment));
  const std::string value(trimmed(std::string_view(assignment).substr(equals + 1)));
  const bool is_bare = value.find_first_not_of("[{\"'") == 0;
  const std::string lenient =
      assignment.substr(0, equals + 1) +
      (is_bare ? respelled(value).value_or(toml_value(toml::value<std::string>(value)))
               : with_entries_respelled(value));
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

Tables Source::parse() const {
  Tables parsed;
  toml::table& root = parsed.root;
  try {
    auto quick = parse_with_large_matrix(text, name);
    parsed = quick ? std::move(*quick) : Tables{toml::parse(text, name)};
  } catch (const toml::parse_error& error) {
    std::string_view rest = text;
    std::string_view line;
    for (std::size_t k = 0; k < error.source().begin.line; ++k) line = take_line(rest);
    refuse("{}:{}:{}: this is not valid TOML: {}\n    {}", name, error.source().begin.line,
           error.source().begin.column, error.description(), shown(line));
  }
  parsed.checksums = undo_resolution(root, name);
  toml::table changes;
  for (const std::string& assignment : overrides) {
    toml::table change = parse_assignment(assignment);
    merge(change, changes);
  }
  if (tables) {
    toml::table change = tables();
    parsed.checksums.merge(undo_resolution(change, name));
    merge(change, changes);
  }
  drop_rivals(changes, root);
  const bool changes_q = static_cast<bool>(changes["problem"]["Q"]);
  merge(changes, root);
  if (changes_q || !root["problem"]["Q"]) parsed.large_q = supplied.large_q;
  if (toml::table* run = root["run"].as_table(); run != nullptr && drops_steps) run->erase("steps");
  return parsed;
}

}  // namespace mirrorflow
