#include <mirrorflow/apps/data/libsvm.hpp>
#include <mirrorflow/apps/data/pieces.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <boost/algorithm/string/predicate.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

namespace mirrorflow {

namespace {

constexpr std::int32_t max_index = 10'000'000;

std::string_view take_word(std::string_view& line) {
  line = trimmed(line);
  const std::string_view word(line.begin(),
                              std::ranges::find_if(line, [](char c) { return c == ' ' || c == '\t'; }));
  line.remove_prefix(word.size());
  return word;
}

std::string_view take_content(std::string_view& text) {
  const std::string_view line = take_line(text);
  return trimmed(line.substr(0, line.find('#')));
}

std::optional<std::pair<std::int32_t, double>> parse_entry(std::string_view word) {
  std::int32_t index = 0;
  const auto [colon, error] = std::from_chars(word.data(), word.data() + word.size(), index);
  if (error != std::errc{} || colon == word.data() + word.size() || *colon != ':') return std::nullopt;
  const auto value = parse_number(word.substr(colon - word.data() + 1));
  if (!value) return std::nullopt;
  return std::pair(index, *value);
}

void read_entries(std::string_view line, SparseRows& rows) {
  const auto first = std::ssize(rows.columns);
  for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
    if (word.starts_with("qid:")) continue;
    const auto entry = parse_entry(word);
    if (!entry || !std::isfinite(entry->second))
      refuse("{} is not index:value with a finite value", shown(word));
    if (entry->first < 0 || entry->first > max_index)
      refuse("the index of {} must be from 0 to {}", shown(word), max_index);
    rows.columns.push_back(entry->first);
    rows.values.push_back(entry->second);
  }
  rows.starts.push_back(std::ssize(rows.columns));
  if (std::adjacent_find(rows.columns.begin() + first, rows.columns.end(), std::greater_equal<>()) ==
      rows.columns.end())
    return;
  std::vector<std::int32_t> sorted(rows.columns.begin() + first, rows.columns.end());
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    refuse("index {} appears twice", *twice);
}

/// scikit-learn says in a comment above the rows where its indices start.
std::optional<std::int32_t> declared_base(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = trimmed(take_line(text));
    if (!line.empty() && !line.starts_with('#')) break;
    if (!boost::icontains(line, "indices") && !boost::icontains(line, "index")) continue;
    if (boost::icontains(line, "zero-based")) return 0;
    if (boost::icontains(line, "one-based")) return 1;
  }
  return std::nullopt;
}

struct LabelledRows {
  SparseRows rows;
  std::vector<double> labels;
  std::string fault;  // the first

  void read(TextPiece piece) {
    for (std::size_t number = piece.first_line; !piece.text.empty() && fault.empty(); ++number) {
      std::string_view line = take_content(piece.text);
      if (line.empty()) continue;
      try {
        const std::string_view word = take_word(line);
        const auto label = parse_number(word);
        if (!label || !std::isfinite(*label))
          refuse("the label {} is not a finite number; a comment starts with #", shown(word));
        labels.push_back(*label);
        read_entries(line, rows);
      } catch (const InputError& error) {
        fault = fmt::format("line {}: {}", number, error.what());
      }
    }
  }

  void append(const LabelledRows& more) {
    for (const Index start : more.rows.starts | std::views::drop(1))
      rows.starts.push_back(std::ssize(rows.columns) + start);
    rows.columns.append_range(more.rows.columns);
    rows.values.append_range(more.rows.values);
    labels.append_range(more.labels);
  }
};

LabelledRows read_on_all_threads(std::string_view text, const std::string& source) {
  LabelledRows all;
  for (std::size_t line = 1; !text.empty();) {
    const std::vector<TextPiece> pieces = next_pieces(text, line);
    std::vector<LabelledRows> parts(pieces.size());
    parallel_for(pieces.size(), [&](std::size_t k) {
      LabelledRows own;  // apart from its neighbours, whose cache lines it would share
      own.read(pieces[k]);
      parts[k] = std::move(own);
    });
    for (const LabelledRows& part : parts) {
      if (!part.fault.empty()) refuse("{}, {}", source, part.fault);
      all.append(part);
    }
    line = pieces.back().first_line + line_ends(pieces.back().text);
    text = {pieces.back().text.end(), text.end()};
  }
  return all;
}

}  // namespace

bool looks_like_libsvm(std::string_view text) {
  for (int row = 0; row < 100 && !text.empty(); ++row) {
    std::string_view line = take_content(text);
    if (!parse_number(take_word(line))) continue;
    const std::string_view second = take_word(line);
    if (!second.empty()) return parse_entry(second) || second.starts_with("qid:");
  }
  return false;
}

LibsvmData parse_libsvm(std::string_view text, const std::string& source) {
  const auto declared = declared_base(text);
  auto [rows, labels, fault] = read_on_all_threads(text, source);
  if (rows.columns.empty()) refuse("{} has no features", source);
  const auto [lowest, highest] = std::ranges::minmax(rows.columns);
  const std::int32_t base = declared.value_or(lowest == 0 ? 0 : 1);
  if (lowest < base)
    refuse("{} says that its indices are one-based, and has the index 0; mend the comment or the row",
           source);
  for (std::int32_t& column : rows.columns) column -= base;
  rows.cols = highest - base + 1;
  return {std::move(rows), Vector::Map(labels.data(), std::ssize(labels))};
}

}  // namespace mirrorflow
