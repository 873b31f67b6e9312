#include <mirrorflow/apps/experiment/toml.hpp>

#include <fmt/compile.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <sstream>

namespace mirrorflow {

namespace {

void append_string(std::string_view text, std::string& out) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out +=
        (c >= 0 && c < ' ') || c == 127 ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  out += '"';
}

void append_value(const toml::node& node, std::string& out) {
  if (const auto* real = node.as_floating_point()) {
    append_real(real->get(), out);
  } else if (const auto* text = node.as_string()) {
    append_string(text->get(), out);
  } else if (const auto* array = node.as_array()) {
    out += '[';
    for (const toml::node& element : *array) {
      if (&element != &array->front()) out += ", ";
      append_value(element, out);
    }
    out += ']';
  } else if (const auto* table = node.as_table()) {
    std::vector<std::string> pairs;
    for (const std::string& key : keys_in_order(*table))
      pairs.push_back(key_text(key) + " = " + toml_value(*table->get(key)));
    out += fmt::format("{{ {} }}", fmt::join(pairs, ", "));
  } else {
    std::ostringstream other;
    other << toml::node_view(&node);
    out += other.str();
  }
}

void append_table(const std::string& title, const toml::table* table, std::string& out) {
  if (table == nullptr || table->empty()) return;
  out += "\n[" + title + "]\n";
  for (const std::string& key : keys_in_order(*table)) {
    out += key_text(key) + " = ";
    append_value(*table->get(key), out);
    out += '\n';
  }
}

}  // namespace

void append_real(double value, std::string& out) {
  std::array<char, 32> digits{};
  const std::string_view text(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
  out += text;
  if (std::ranges::none_of(text, [](char c) { return c == '.' || c == 'e' || c == 'n'; })) out += ".0";
}

std::vector<std::string> keys_in_order(const toml::table& table) {
  std::vector<std::string> keys;
  for (const auto& entry : table) keys.emplace_back(entry.first.str());
  std::ranges::stable_sort(keys, {}, [&](const std::string& key) {
    const toml::source_position& place = table.find(key)->first.source().begin;
    return std::pair(place.line - 1, place.column);  // line 0, of an added key, wraps to the end
  });
  return keys;
}

std::string key_text(const std::string& key) {
  const auto is_bare = [](char c) { return c > 0 && (std::isalnum(c) != 0 || c == '_' || c == '-'); };
  if (!key.empty() && std::ranges::all_of(key, is_bare)) return key;
  std::string quoted;
  append_string(key, quoted);
  return quoted;
}

std::string toml_value(const toml::node& node) {
  std::string text;
  append_value(node, text);
  return text;
}

std::string toml_text(const toml::table& root) {
  std::string text;
  for (const char* title : {"problem", "noise", "flow", "sde", "claim", "run", "report"})
    append_table(title, root[title].as_table(), text);
  if (const toml::table* methods = root["method"].as_table()) {
    for (const std::string& name : keys_in_order(*methods))
      append_table("method." + key_text(name), (*methods)[name].as_table(), text);
  }
  return text;
}

}  // namespace mirrorflow
