#include <mirrorflow/apps/experiment/toml.hpp>

#include <algorithm>
#include <sstream>

namespace mirrorflow {

namespace {

void append_table(const std::string& title, const KeyValue& table, std::string& out) {
  if (!table.table().empty()) out += "\n[" + title + "]\n";
  for (const auto& [key, value] : table.table()) out += key_text(key) + " = " + value.spelling() + "\n";
}

}  // namespace

std::vector<std::string> keys_in_order(const toml::table& table) {
  std::vector<std::string> keys;
  for (const auto& entry : table) keys.emplace_back(entry.first.str());
  std::ranges::stable_sort(keys, {}, [&](const std::string& key) {
    const toml::source_position& place = table.find(key)->first.source().begin;
    return std::pair(place.line - 1, place.column);  // line 0, of an added key, wraps to the end
  });
  return keys;
}

KeyValue key_value(const toml::node& node) {
  if (const auto* real = node.as_floating_point()) return real->get();
  if (const auto* whole = node.as_integer()) return Index{whole->get()};
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* flag = node.as_boolean()) return KeyValue::of(flag->get());
  if (const auto* array = node.as_array()) {
    KeyValue::List entries;
    entries.reserve(array->size());
    for (const toml::node& element : *array) entries.push_back(key_value(element));
    return KeyValue::of(std::move(entries));
  }
  if (const auto* table = node.as_table()) {
    KeyValue::Table entries;
    for (const std::string& key : keys_in_order(*table))
      entries.emplace_back(key, key_value(*table->get(key)));
    return KeyValue::of(std::move(entries));
  }
  std::ostringstream date;
  date << toml::node_view(&node);
  return KeyValue::of(KeyValue::Foreign{date.str()});
}

Origin::Written written_at(const toml::table& root, const KeyPath& key, const std::string& file) {
  toml::node_view<const toml::node> found(root);
  for (const KeyPath::Part& part : key.parts())
    found = part.index() == 0 ? found[std::get<std::string>(part)] : found[std::get<std::size_t>(part)];
  if (!found) return {};
  const toml::source_region& place = found.node()->source();
  return {key_value(*found.node()), place.path && *place.path == file ? place.begin.line : 0};
}

std::string toml_value(const toml::node& node) { return key_value(node).spelling(); }

std::string toml_text(const KeyValue& tables) {
  std::string text;
  for (const auto& [title, table] : tables.table()) {
    if (title != "method") append_table(key_text(title), table, text);
  }
  for (const auto& [name, table] : tables["method"].table())
    append_table("method." + key_text(name), table, text);
  return text;
}

}  // namespace mirrorflow
