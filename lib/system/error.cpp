#include <mirrorflow/lib/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace mirrorflow {

namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  const auto folded = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < to.size(); ++j) {
      const std::size_t replaced = diagonal + (folded(letter) == folded(to[j]) ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string listed(const std::vector<std::string>& words) {
  constexpr std::size_t shown = 30;
  if (words.size() <= shown) return fmt::format("{}", fmt::join(words, ", "));
  return fmt::format("{} and {} more", fmt::join(words.begin(), words.begin() + shown, ", "),
                     words.size() - shown);
}

std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
  word = word.substr(0, 100);
  const auto nearest =
      std::ranges::min_element(known, {}, [&](const std::string& name) { return edit_distance(word, name); });
  if (nearest == known.end()) return "there are none to choose from";
  if (edit_distance(word, *nearest) <= std::min<std::size_t>(word.size() / 2, 2 + word.size() / 4)) {
    return fmt::format("did you mean \"{}\"?", *nearest);
  }
  return "the choices are " + listed(known);
}

}  // namespace mirrorflow
