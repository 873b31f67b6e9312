#include <mirrorflow/apps/experiment/large_matrix.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <algorithm>
#include <atomic>
#include <charconv>

namespace mirrorflow {

namespace {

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

bool take_number(std::string_view& text, double& value) {
  const std::size_t sign = text.starts_with('-') ? 1 : 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || !is_digit(text[sign]) || !is_digit(end[-1])) return false;
  text.remove_prefix(end - text.data());
  return true;
}

/// The text of each row, up to its closing bracket.
std::optional<std::vector<std::string_view>> take_rows(std::string_view& text) {
  std::vector<std::string_view> rows;
  const auto take_row = [&] {
    rows.push_back(text.substr(0, text.find(']') + 1));
    text.remove_prefix(rows.back().size());
    return !rows.back().empty();
  };
  return take(text, '=') && take_list(text, take_row) ? std::optional(rows) : std::nullopt;
}

std::optional<Matrix> square_matrix(const std::vector<std::string_view>& rows) {
  const Index size = std::ssize(rows);
  // Before the memory is taken: a long list of short rows is no square.
  if (std::ranges::any_of(rows, [&](std::string_view row) { return row.size() < 2 * rows.size(); }))
    return std::nullopt;
  Matrix transposed(size, size);
  std::atomic<bool> plain = true;
  parallel_for(rows.size(), [&](std::size_t i) {
    std::string_view text = rows[i];
    auto row = transposed.col(static_cast<Index>(i));
    Index count = 0;
    if (!take_list(text, [&] { return count < size && take_number(text, row[count++]); }) || count < size)
      plain = false;
  });
  if (!plain) return std::nullopt;
  transposed.transposeInPlace();
  return transposed;
}

}  // namespace

std::optional<Tables> parse_with_large_matrix(std::string_view text, const std::string& name,
                                              std::size_t least_rows) {
  const std::size_t key = text.find("\nQ");
  if (key == std::string_view::npos) return std::nullopt;
  std::string_view rest = text.substr(key + 2);
  const auto rows = take_rows(rest);
  std::optional<Matrix> q = rows && rows->size() >= least_rows ? square_matrix(*rows) : std::nullopt;
  if (!q) return std::nullopt;

  // The stand-in has as many lines, so messages about other keys keep their line numbers.
  const std::string_view before = text.substr(0, key + 1);
  const auto lines = std::count(before.end(), rest.begin(), '\n');
  try {
    toml::table root =
        toml::parse(std::string(before).append("Q = [").append(lines, '\n').append("]").append(rest), name);
    toml::array* stand_in = root["problem"]["Q"].as_array();
    if (stand_in == nullptr || stand_in->source().begin.line != 1 + std::ranges::count(before, '\n'))
      return std::nullopt;
    toml::array& first_row = stand_in->emplace_back<toml::array>();
    for (Index j = 0; j < q->cols(); ++j) first_row.push_back((*q)(0, j));
    return Tables{std::move(root), std::move(*q)};
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
}

}  // namespace mirrorflow
