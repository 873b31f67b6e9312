#include <mirrorflow/apps/data/delimited.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/memory.hpp>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace mirrorflow {

namespace {

using Cells = std::vector<std::string_view>;
constexpr std::size_t sampled_rows = 100;

bool is_missing(std::string_view cell) {
  constexpr std::array words{"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".", "missing"};
  return std::ranges::any_of(words, [&](std::string_view word) { return boost::iequals(cell, word); });
}

std::optional<double> with_decimal_comma(std::string_view cell) {
  if (cell.find('.') != std::string_view::npos) return std::nullopt;
  return parse_number(boost::replace_first_copy(std::string(cell), ",", "."));
}

bool is_number(std::string_view cell) { return parse_number(cell) || with_decimal_comma(cell); }
bool is_word(std::string_view cell) { return !is_missing(cell) && !is_number(cell); }

/// Whether the mark could as well group thousands, as in 12,345.
bool may_group_thousands(std::string_view cell, char mark) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const std::size_t at = cell.find(mark);
  return at >= 1 && at <= 3 && cell.size() == at + 4 && cell[0] != '0' &&
         cell.find_first_of("eE") == std::string_view::npos;
}

/// Rows end in as many delimiters as a spreadsheet had touched columns.
std::size_t filled_width(const Cells& row) {
  return std::ranges::find_if_not(row.rbegin(), row.rend(), &std::string_view::empty).base() - row.begin();
}

bool is_comment(const Cells& row) { return row[0] == "#" || row[0].starts_with("# "); }

bool has_number(const Cells& row) { return std::ranges::any_of(row, is_number); }

Cells uncommented(Cells row, char delimiter) {
  row[0] = trimmed(row[0].substr(1));
  if (row[0].empty() && delimiter == ' ') row.erase(row.begin());
  return row;
}

/// Of a row that is not as wide as the table. "Runs of 2020" is a title; one that is mostly numbers is
/// damaged data.
bool is_title(const Cells& row) {
  const std::size_t width = filled_width(row);
  return is_word(row[0]) &&
         (width <= 2 || 2 * static_cast<std::size_t>(std::ranges::count_if(row, is_number)) < width);
}

/// Keeps track of which decimal mark a file uses, and of whether that is beyond doubt.
class DecimalMarks {
 public:
  DecimalMarks(std::optional<char> given, std::size_t columns) : given_(given), columns_(columns) {}

  /// NaN if it is no number.
  double parse(std::string_view cell, std::size_t line, std::size_t column) {
    if (const auto value = parse_number(cell)) {
      if (!point_.certain) {
        const bool dotted = cell.find('.') != std::string_view::npos;
        if (dotted) point_.see(cell, '.', line);
        columns_[column].whole = columns_[column].whole || !dotted;
        columns_[column].padded = columns_[column].padded || (dotted && cell.ends_with('0'));
      }
      return given_ == ',' && point_.line > 0 ? not_a_number : *value;
    }
    const auto value = given_ == '.' ? std::nullopt : with_decimal_comma(cell);
    if (value && !comma_.certain) comma_.see(cell, ',', line);
    return value.value_or(not_a_number);
  }

  void check(const std::string& source, char delimiter) const {
    if (given_) return;
    if (point_.line > 0 && comma_.line > 0) {
      refuse("{}: line {} has {} and line {} has {}; use one decimal mark, and no thousands separators",
             source, point_.line, shown(point_.example), comma_.line, shown(comma_.example));
    }
    // Semicolons come with decimal commas, and other delimiters with points; the unusual mark must prove
    // itself.
    // So must a point where 2.800 stands among whole numbers, since a decimal would have lost its zeros too.
    const bool doubt_points = delimiter == ';' || std::ranges::any_of(columns_, [](const Column& column) {
                                return column.whole && column.padded;
                              });
    const Mark& unusual = doubt_points && (comma_.line == 0 || delimiter == ';') ? point_ : comma_;
    if (unusual.line > 0 && !unusual.certain) {
      refuse(
          "{}, line {}: {} may be a decimal or have a thousands separator; remove the separators, or set "
          "problem.decimal = \"{}\"",
          source, unusual.line, shown(unusual.example), &unusual == &point_ ? '.' : ',');
    }
  }

 private:
  struct Mark {
    std::size_t line = 0;
    std::string_view example;
    bool certain = false;

    void see(std::string_view cell, char mark, std::size_t where) {
      if (line == 0) *this = {where, cell};
      certain = !may_group_thousands(cell, mark);
    }
  };

  struct Column {
    bool whole = false;
    bool padded = false;
  };

  std::optional<char> given_;
  std::vector<Column> columns_;
  Mark point_;
  Mark comma_;
};

}  // namespace

DelimitedTable::DelimitedTable(std::string_view text, std::string source, DelimitedOptions options)
    : text_(text), source_(std::move(source)), options_(options) {
  choose_delimiter();
  find_header();
}

/// The first delimiter that cuts most rows with numbers into the same several cells.
void DelimitedTable::choose_delimiter() {
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    if (delimiter != ' ' && text_.find(delimiter) == std::string_view::npos) continue;
    RecordReader reader(text_, delimiter);
    std::map<std::size_t, std::size_t> rows_of_width;
    std::size_t single = 0;
    Cells row;
    for (std::size_t k = 0; k < sampled_rows && reader.next(row); ++k) {
      if (is_comment(row)) continue;
      if (filled_width(row) == 1 && is_number(row[0])) ++single;
      if (filled_width(row) > 1 && std::ranges::any_of(row, is_number)) ++rows_of_width[filled_width(row)];
    }
    const auto usual = std::ranges::max_element(
        rows_of_width, {}, [](const auto& entry) { return std::pair(entry.second, entry.first); });
    if (usual == rows_of_width.end() || usual->second < single ||
        (usual->second == 1 && delimiter != ' ' && reader.line() > 10))
      continue;
    delimiter_ = delimiter;
    width_ = usual->first;
    return;
  }
}

void DelimitedTable::find_header() {
  RecordReader reader(text_, delimiter_);
  std::vector<Cells> rows;
  std::vector<std::size_t> lines;
  for (Cells row; rows.size() < sampled_rows && reader.next(row);) {
    rows.push_back(row);
    lines.push_back(reader.line());
  }
  names_.resize(width_);
  bool settled = false;  // a header has been seen with numbers right under it, so all that follows is data
  for (std::size_t k = 0; k < rows.size(); ++k) {
    const Cells& row = rows[k];
    if (is_comment(row)) {
      // NumPy writes its header as a comment.
      const Cells words = uncommented(row, delimiter_);
      if (!settled && options_.header != false && filled_width(words) == width_ && !has_number(words))
        set_names(words);
      continue;
    }
    // A header is wider than the rest if the last columns are empty.
    const bool wider = filled_width(row) > width_ && delimiter_ != ' ' && !has_number(row) &&
                       rows.back().size() == row.size();
    const bool fits = filled_width(row) == width_ || wider;
    const std::span below = std::span(rows).subspan(k + 1);
    if (!settled && fits && is_header(row, below, lines[k])) {
      width_ = filled_width(row);
      set_names(row);
      settled = has_number(row) || below.empty() || has_number(below[0]);
    } else if (settled || fits || !is_title(row)) {
      first_data_line_ = lines[k];
      return;
    }
  }
  refuse("{} has no rows of numbers", source_);
}

bool DelimitedTable::is_header(const Cells& row, std::span<const Cells> below, std::size_t line) const {
  if (options_.header) return *options_.header;
  const auto column_is = [&](std::size_t j, auto kind) {
    return 2 * std::ranges::count_if(below,
                                     [&](const Cells& other) { return j < other.size() && kind(other[j]); }) >
           std::ssize(below);
  };
  if (std::ranges::none_of(row, is_number)) return std::ranges::any_of(row, is_word);
  bool word_over_numbers = false;
  bool counts_from_zero = width_ > 2;
  const std::size_t first = row[0].empty() ? 1 : 0;
  for (std::size_t j = 0; j < width_; ++j) {
    word_over_numbers = word_over_numbers || (is_word(row[j]) && column_is(j, is_number));
    counts_from_zero = counts_from_zero && (j < first || row[j] == std::to_string(j - first));
  }
  if (counts_from_zero && first == 1) return true;
  const bool unlike_the_rest = counts_from_zero && column_is(width_ - 1, [](std::string_view cell) {
                                 return cell.find_first_of(".,") != std::string_view::npos;
                               });
  if (word_over_numbers || unlike_the_rest)
    refuse("{}, line {} may be a header or a row of data; set problem.header = true or false", source_, line);
  return false;
}

void DelimitedTable::set_names(const Cells& header) {
  names_.clear();
  for (std::string_view name : std::span(header).first(width_)) {
    if (name.size() > 2 && name.starts_with('\'') && name.ends_with('\''))
      name = name.substr(1, name.size() - 2);
    names_.push_back(boost::replace_all_copy(std::string(name), "\"\"", "\""));
  }
}

Matrix DelimitedTable::read(const std::vector<Index>& columns, bool labels) const {
  const auto most_rows = 1 + std::max(std::ranges::count(text_, '\n'), std::ranges::count(text_, '\r'));
  check_memory(2 * static_cast<double>(std::min(columns.size() * most_rows, text_.size())),
               "the data of " + source_, "use fewer rows or features");
  std::vector<double> values;
  values.reserve(std::min(columns.size() * most_rows, text_.size()));
  std::vector<std::string_view> words;  // the label of each row, if they are words
  DecimalMarks marks(options_.decimal, columns.size());
  RecordReader reader(text_, delimiter_);
  for (Cells row; reader.next(row);) {
    if (reader.line() < first_data_line_ ||
        (is_comment(row) && (delimiter_ == ' ' || row.size() != width_ || width_ == 1)))
      continue;
    if (row.size() < width_ || filled_width(row) > width_) {
      refuse("{}, line {} has {} cells, where the table has {} columns; mend or remove the line", source_,
             reader.line(), row.size() < width_ ? row.size() : filled_width(row), width_);
    }
    for (std::size_t k = 0; k < columns.size(); ++k) {
      const std::string_view cell = row[columns[k]];
      const double value = marks.parse(cell, reader.line(), k);
      const bool word =
          labels && k + 1 == columns.size() && (!words.empty() || values.size() == k) && is_word(cell);
      if (word) words.push_back(cell);
      if (!word && (!std::isfinite(value) || (k + 1 == columns.size() && !words.empty())))
        refuse_cell(reader.line(), columns[k], cell);
      values.push_back(value);
    }
  }
  marks.check(source_, delimiter_);
  Matrix result = Matrix::Map(values.data(), std::ssize(columns), std::ssize(values) / std::ssize(columns));
  std::map<std::string_view, double> ranks;
  for (const std::string_view word : words) ranks[word] = 0;
  for (double rank = 0; auto& entry : ranks) entry.second = rank++;
  for (Index i = 0; i < std::ssize(words); ++i) result(result.rows() - 1, i) = ranks[words[i]];
  return result;
}

void DelimitedTable::refuse_cell(std::size_t line, Index column, std::string_view cell) const {
  const std::string place = fmt::format("{}, line {}, {}", source_, line, column_label(*this, column));
  if (is_missing(cell))
    refuse(
        "{}: the value is missing ({}); fill it in, remove the row, or leave the column out of "
        "problem.features",
        place, shown(cell));
  refuse(
      "{}: {} is not a finite number; write a plain number, or list only numeric columns in problem.features",
      place, shown(cell));
}

}  // namespace mirrorflow
