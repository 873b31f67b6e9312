#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/experiment/large_matrix.hpp>
#include <mirrorflow/apps/experiment/record.hpp>
#include <mirrorflow/apps/experiment/settings.hpp>
#include <mirrorflow/apps/experiment/source.hpp>
#include <mirrorflow/apps/files.hpp>
#include <mirrorflow/apps/output/checksum.hpp>
#include <mirrorflow/apps/output/folder.hpp>
#include <mirrorflow/discretize/study/schema.hpp>

namespace mirrorflow {

namespace {

Tables parsed_text(const std::string& text, const std::string& name) {
  try {
    auto quick = parse_with_large_matrix(text, name);
    return quick ? std::move(*quick) : Tables{toml::parse(text, name)};
  } catch (const toml::parse_error& error) {
    std::string_view rest = text;
    std::string_view line;
    for (std::size_t k = 0; k < error.source().begin.line; ++k) line = take_line(rest);
    refuse("{}:{}:{}: this is not valid TOML: {}\n    {}", name, error.source().begin.line,
           error.source().begin.column, error.description(), shown(line));
  }
}

Tables tables_of(const Study& study) {
  const KeyValue keys = encode(study);
  check_keys(keys, study.origin);
  try {
    return {toml::parse(toml_text(keys)), study.problem.Q, study.origin.checksums};
  } catch (const toml::parse_error& error) {
    refuse("{}: this study cannot be written as TOML: {}", study.origin.name, error.description());
  }
}

void refuse_stand_ins(const Field& field, const Origin& origin) {
  if (is_stand_in(field.value())) {
    const std::string rule =
        "the run that saved this file had a Python function or a C++ object here, which a file cannot hold. "
        "Run it from that program, or put a formula in its place";
    origin.explain({field, rule, rule}, field.value());
  }
  for (const auto& entry : field.value().table()) refuse_stand_ins(field[entry.first], origin);
}

}  // namespace

Source Source::from_file(const std::filesystem::path& path) {
  return {path.string(), read_text(path), path.parent_path()};
}

Tables Source::parse() const {
  Tables parsed = text.empty() ? tables_of(study) : parsed_text(text, name);
  toml::table& root = parsed.root;
  parsed.checksums.merge(undo_resolution(root, name));
  Tables changes;
  for (const std::string& assignment : overrides) {
    toml::table change = parse_assignment(assignment);
    merge_settings(change, changes.root);
  }
  if (tables) {
    Tables change = tables();
    parsed.checksums.merge(undo_resolution(change.root, name));
    merge_settings(change.root, changes.root);
    changes.large_q = change.large_q;
  }
  drop_rivals(changes.root, root);
  const bool changes_q = static_cast<bool>(changes.root["problem"]["Q"]);
  merge_settings(changes.root, root);
  if (changes_q || !root["problem"]["Q"]) parsed.large_q = changes.large_q;
  if (toml::table* run = root["run"].as_table(); run != nullptr && drops_steps) run->erase("steps");
  return parsed;
}

Study Source::read() const {
  const auto parsed = std::make_shared<Tables>(parse());
  Study result = study;
  result.origin = {
      .name = name,
      .folder = folder.string(),
      .find = [parsed, file = name](const KeyPath& key) { return written_at(parsed->root, key, file); },
      .is_saved = study.origin.is_saved ||
                  (text.starts_with(resolved_mark) && text.find("[saved.") == std::string::npos),
      .checksums = parsed->checksums};
  KeyValue keys = key_value(parsed->root);
  if (parsed->large_q) KeyPath("problem.Q").put(keys, KeyValue::of(parsed->large_q));
  for (const KeyPath& key : object_keys(study)) {
    if (is_stand_in(key.in(keys))) key.put(keys, {});
  }
  refuse_stand_ins({keys, {}}, result.origin);
  check_keys(keys, result.origin);
  decode(keys, result);
  return result;
}

Study read_study(const std::filesystem::path& file) { return Source::from_file(file).read(); }

Experiment read_experiment(const Source& source, Command command) {
  Experiment experiment = load(source.read(), command);
  std::string& fingerprint = experiment.inputs.fingerprint;
  fingerprint =
      checksum(fmt::format("{}{}{}", fingerprint, checksum(source.text), fmt::join(source.overrides, "\n")));
  return experiment;
}

}  // namespace mirrorflow
