#include <mirrorflow/discretize/study/key_value.hpp>

#include <fmt/compile.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace mirrorflow {

namespace {

std::string in_quotes(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out +=
        (c >= 0 && c < ' ') || c == 127 ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  return out + '"';
}

}  // namespace

KeyValue::KeyValue() = default;
KeyValue::KeyValue(int number) : content_(Index{number}) {}
KeyValue::KeyValue(Index number) : content_(number) {}
KeyValue::KeyValue(double number) : content_(number) {}
KeyValue::KeyValue(const char* text) : content_(std::string(text)) {}
KeyValue::KeyValue(std::string text) : content_(std::move(text)) {}
KeyValue::KeyValue(std::initializer_list<KeyValue> entries) : content_(List(entries)) {}
KeyValue::KeyValue(const KeyValue& other) = default;
KeyValue::KeyValue(KeyValue&& other) noexcept = default;
KeyValue& KeyValue::operator=(const KeyValue& other) = default;
KeyValue& KeyValue::operator=(KeyValue&& other) noexcept = default;
KeyValue::~KeyValue() = default;

KeyValue KeyValue::of(Content content) {
  KeyValue value;
  value.content_ = std::move(content);
  return value;
}

double KeyValue::number() const {
  return as<Index>() != nullptr ? static_cast<double>(*as<Index>()) : std::get<double>(content_);
}

const KeyValue::List& KeyValue::list() const {
  static const List none;
  return as<List>() != nullptr ? *as<List>() : none;
}

const KeyValue::Table& KeyValue::table() const {
  static const Table none;
  return as<Table>() != nullptr ? *as<Table>() : none;
}

const KeyValue& KeyValue::operator[](std::string_view key) const {
  static const KeyValue absent;
  for (const auto& entry : table()) {
    if (entry.first == key) return entry.second;
  }
  return absent;
}

std::string KeyValue::spelling() const {
  if (const auto* flag = as<bool>()) return *flag ? "true" : "false";
  if (const auto* whole = as<Index>()) return std::to_string(*whole);
  if (const auto* text = as<std::string>()) return in_quotes(*text);
  if (const auto* matrix = as<SharedMatrix>()) return listed_rows(**matrix).spelling();
  if (const auto* foreign = as<Foreign>()) return foreign->spelling;
  std::string out;
  if (const auto* real = as<double>()) append_real(*real, out);
  for (const KeyValue& entry : list()) out += (out.empty() ? "" : ", ") + entry.spelling();
  for (const auto& [key, entry] : table())
    out += (out.empty() ? "" : ", ") + key_text(key) + " = " + entry.spelling();
  return as<List>() != nullptr ? "[" + out + "]" : as<Table>() != nullptr ? "{ " + out + " }" : out;
}

KeyValue listed_rows(const Matrix& matrix) {
  KeyValue::List rows;
  for (Index i = 0; i < (matrix.rows() < large_matrix_rows ? matrix.rows() : 1); ++i) {
    KeyValue::List row;
    for (Index j = 0; j < matrix.cols(); ++j) row.emplace_back(matrix(i, j));
    rows.push_back(KeyValue::of(std::move(row)));
  }
  return KeyValue::of(std::move(rows));
}

void append_real(double value, std::string& out) {
  std::array<char, 32> digits{};
  const std::string_view text(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
  out += text;
  if (std::ranges::none_of(text, [](char c) { return c == '.' || c == 'e' || c == 'n'; })) out += ".0";
}

std::string key_text(const std::string& key) {
  const auto is_bare = [](char c) { return c > 0 && (std::isalnum(c) != 0 || c == '_' || c == '-'); };
  return !key.empty() && std::ranges::all_of(key, is_bare) ? key : in_quotes(key);
}

}  // namespace mirrorflow
