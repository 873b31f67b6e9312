#include <mirrorflow/discretize/study/key_path.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

/// A program may have changed a key since it was read. Whole numbers may have become reals meanwhile.
bool is_still(const KeyValue& written, const KeyValue& now) {
  if (now.as<KeyValue::Table>() != nullptr || now.as<SharedMatrix>() != nullptr) return true;
  if (!now.list().empty()) return std::ranges::equal(written.list(), now.list(), is_still);
  if (written.is_number() && now.is_number() && written.number() == now.number()) return true;
  return written.spelling() == now.spelling();
}

}  // namespace

KeyPath::KeyPath(const char* dotted) {
  for (std::string_view rest = dotted; !rest.empty();) {
    const std::string_view key = rest.substr(0, rest.find('.'));
    parts_.emplace_back(std::string(key));
    rest.remove_prefix(std::min(key.size() + 1, rest.size()));
  }
}

KeyPath KeyPath::operator/(Part part) const {
  KeyPath longer = *this;
  longer.parts_.push_back(std::move(part));
  return longer;
}

std::string KeyPath::text() const {
  std::string text;
  for (const Part& part : parts_) {
    const auto* key = std::get_if<std::string>(&part);
    text += key == nullptr ? fmt::format("[{}]", std::get<1>(part) + 1) : text.empty() ? *key : "." + *key;
  }
  return text;
}

const KeyValue& KeyPath::in(const KeyValue& root) const {
  static const KeyValue absent;
  const KeyValue* value = &root;
  for (const Part& part : parts_) {
    if (const auto* place = std::get_if<std::size_t>(&part)) {
      value = *place < value->list().size() ? &value->list()[*place] : &absent;
    } else {
      value = &(*value)[std::get<std::string>(part)];
    }
  }
  return *value;
}

void KeyPath::put(KeyValue& root, const KeyValue& value, std::size_t depth) const {
  if (depth == parts_.size()) {
    root = value;
    return;
  }
  const auto& key = std::get<std::string>(parts_[depth]);
  if (!value && !root[key]) return;
  KeyValue::Table entries = root.table();
  auto entry = std::ranges::find(entries, key, &KeyValue::Table::value_type::first);
  if (entry == entries.end()) entry = entries.emplace(entry, key, KeyValue());
  put(entry->second, value, depth + 1);
  if (!entry->second) entries.erase(entry);
  root = KeyValue::of(std::move(entries));
}

void KeyPath::fail(std::string_view rule) const {
  throw KeyError(*this, std::string(rule), fmt::format("{}: {}", text(), rule));
}

void KeyPath::need_entries(std::size_t count, std::optional<Index> size, std::string_view each) const {
  if (count == 0) fail("it must be a list in [ ], with at least one entry");
  if (size && static_cast<Index>(count) != *size)
    fail(fmt::format("it has {} entries and needs {}, one for each {}", count, *size, each));
}

void Origin::explain(const KeyError& error, const KeyValue& value) const {
  Written written = find ? find(error.key) : Written{};
  if (!written.value || !is_still(written.value, value)) written = {value};
  std::string text = written.value.spelling();
  if (text.size() > 80)
    text = text.substr(0, text.find_last_of(" ,", 76) < 76 ? text.find_last_of(" ,", 76) : 1) + " ...";
  const std::string key = error.key.text();
  const std::string subject = written.value.as<KeyValue::Table>() != nullptr
                                  ? fmt::format("[{}]:", key)
                                  : fmt::format("{} is {};", key, written.value ? text : "missing");
  throw KeyError(error.key, error.rule,
                 fmt::format("{}{}{}: {} {}{}", error.context.empty() ? "" : error.context + ": ", name,
                             written.line > 0 ? fmt::format(":{}", written.line) : "", subject, error.rule,
                             error.is_for_quotes && written.line > 0 ? ", without quotes" : ""));
}

}  // namespace mirrorflow
