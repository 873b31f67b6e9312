#include <mirrorflow/apps/experiment/large_matrix.hpp>

#include <algorithm>
#include <charconv>

namespace mirrorflow {

namespace {

constexpr std::size_t least_length = 20'000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool take(std::string_view& text, char wanted) {
  while (!text.empty() && (text[0] == ' ' || text[0] == '\n' || text[0] == '\r' || text[0] == '\t'))
    text.remove_prefix(1);
  if (!text.starts_with(wanted)) return false;
  text.remove_prefix(1);
  return true;
}

/// Takes `[element, ...]` off the text.
template <class Element>
bool take_list(std::string_view& text, Element element) {
  if (!take(text, '[')) return false;
  while (!take(text, ']')) {
    if (!element()) return false;
    if (!take(text, ',')) return take(text, ']');
  }
  return true;
}

bool take_number(std::string_view& text, toml::array& row) {
  const std::size_t sign = text.starts_with('-') ? 1 : 0;
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || !is_digit(text[sign]) || !is_digit(end[-1])) return false;
  text.remove_prefix(end - text.data());
  row.push_back(value);
  return true;
}

}  // namespace

std::optional<toml::table> parse_with_large_matrix(std::string_view text, const std::string& name) {
  const std::size_t key = text.find("\nQ");
  if (text.size() < least_length || key == std::string_view::npos) return std::nullopt;
  std::string_view rest = text.substr(key + 2);
  toml::array rows;
  const auto take_row = [&] {
    auto& row = rows.emplace_back<toml::array>();
    return take_list(rest, [&] { return take_number(rest, row); });
  };
  if (!take(rest, '=') || !take_list(rest, take_row)) return std::nullopt;

  // The stand-in has as many lines, so messages about other keys keep their line numbers.
  const std::string_view before = text.substr(0, key + 1);
  const auto lines = std::count(before.end(), rest.begin(), '\n');
  try {
    toml::table root =
        toml::parse(std::string(before).append("Q = [").append(lines, '\n').append("]").append(rest), name);
    toml::array* stand_in = root["problem"]["Q"].as_array();
    if (stand_in == nullptr || stand_in->source().begin.line != 1 + std::ranges::count(before, '\n'))
      return std::nullopt;
    for (toml::node& row : rows) stand_in->push_back(std::move(*row.as_array()));
    return root;
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
}

}  // namespace mirrorflow
