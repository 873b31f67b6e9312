#include <mirrorflow/apps/data/header.hpp>
#include <mirrorflow/apps/data/records.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/lib/error.hpp>

#include <boost/algorithm/string/replace.hpp>

#include <algorithm>
#include <array>
#include <span>

namespace mirrorflow {

namespace {

using Rows = std::span<const Record>;

/// Of a row that is not as wide as the table. "Runs of 2020" is a title; one that is mostly numbers is
/// damaged data.
bool is_title(const Cells& row) {
  const std::size_t width = filled_width(row);
  return is_word(row[0]) &&
         (width <= 2 || 2 * static_cast<std::size_t>(std::ranges::count_if(row, is_number)) < width);
}

/// A word that is not damaged numbers, as 1.2.3, <0.5, $2 and a row with another delimiter are.
bool is_name(std::string_view cell) {
  // A typeset minus, spaces that do not break, and the signs of degrees, euros, pounds and yen.
  constexpr std::array marks{"\u2212", "\u00A0", "\u202F", "\u2009", "\u00B0", "\u20AC", "\u00A3", "\u00A5"};
  std::string rest(cell);
  for (const char* mark : marks) boost::replace_all(rest, mark, " ");
  const bool has_digit = rest.find_first_of("0123456789") != std::string::npos;
  const char* within_numbers = has_digit ? "0123456789.,+-<>*% $;|\t" : ".,+-<>*% ";
  return is_word(cell) && rest.find_first_not_of(within_numbers) != std::string::npos;
}

bool is_fraction(std::string_view cell) {
  return is_number(cell) && cell.find_first_of(".,") != std::string_view::npos;
}

bool is_quoted(const Record& row) { return row.text.starts_with('"'); }

/// Whether the first of `rows` has its last number in quotes, and those below do not.
bool quotes_set_it_apart(Rows rows) {
  const auto ends_in_quotes = [](const Record& row) { return trimmed(row.text).ends_with('"'); };
  return rows.size() > 1 && ends_in_quotes(rows[0]) && parse_number(rows[0].cells.back()) &&
         std::ranges::none_of(rows.subspan(1), ends_in_quotes);
}

template <class Kind>
std::ptrdiff_t count_in_column(Rows rows, std::size_t j, Kind kind) {
  return std::ranges::count_if(rows,
                               [&](const Record& row) { return j < row.cells.size() && kind(row.cells[j]); });
}

template <class Kind>
bool column_is(Rows rows, std::size_t j, Kind kind) {
  return 2 * count_in_column(rows, j, kind) > std::ssize(rows);
}

/// Whether the first of `rows` has a cell of this kind where those below have numbers.
template <class Kind>
bool stands_over_numbers(Rows rows, Kind kind) {
  for (std::size_t j = 0; j < rows[0].cells.size(); ++j) {
    if (kind(rows[0].cells[j]) && count_in_column(rows.subspan(1), j, is_number) > 0) return true;
  }
  return false;
}

/// Whether the first of `rows` may have words for names, among its numbers.
bool mixes_words_and_numbers(Rows rows) {
  for (std::size_t j = 0; j < rows[0].cells.size(); ++j) {
    if (is_word(rows[0].cells[j]) && column_is(rows.subspan(1), j, is_number)) return true;
  }
  return false;
}

/// The whole numbers in a row, as labels of its columns.
struct NumberLabels {
  std::vector<double> values;
  bool over_fractions = false;

  explicit NumberLabels(Rows rows) {
    const Cells& row = rows[0].cells;
    for (std::size_t j = 0; j < row.size(); ++j) {
      if (!is_number(row[j])) continue;
      if (!is_digits(row[j])) {
        values.clear();
        return;
      }
      values.push_back(parse_number(row[j]).value_or(0));
      over_fractions = over_fractions || column_is(rows.subspan(1), j, is_fraction);
    }
  }

  bool rise() const { return std::ranges::adjacent_find(values, std::greater_equal<>()) == values.end(); }
  bool have_no_gaps() const {
    const std::set<double> sorted(values.begin(), values.end());
    return sorted.size() == values.size() &&
           *sorted.rbegin() - *sorted.begin() + 1 == static_cast<double>(sorted.size());
  }
  bool count_from_zero() const { return values.size() > 1 && values[0] == 0 && rise() && have_no_gaps(); }
  bool are_years() const { return values.size() > 1 && rise() && values[0] >= 1900 && values.back() <= 2100; }
  bool are_unlike_the_data() const {
    return values.size() > 1 && over_fractions && (rise() || (values.size() > 2 && have_no_gaps()));
  }
};

std::string name_of(std::string_view cell) {
  if (cell.size() > 2 && cell.starts_with('\'') && cell.ends_with('\''))
    cell = cell.substr(1, cell.size() - 2);
  // An apostrophe keeps a spreadsheet from taking the name for a formula.
  if (cell.starts_with('\'') && cell.find_first_of("=+-@") == 1) cell.remove_prefix(1);
  return boost::replace_all_copy(std::string(cell), "\"\"", "\"");
}

class HeadReader {
 public:
  HeadReader(std::string_view text, Cut cut, const std::string& source, const DelimitedOptions& options)
      : first_(text, cut.delimiter, options),
        rows_(first_.rows),
        width_(cut.width),
        spaced_(cut.delimiter == ' '),
        source_(source),
        options_(options) {}

  TableHead read() {
    const Rows data = find_data();
    if (data.empty()) refuse("{} has no rows of numbers", source_);
    head_.names.resize(std::max(width_, head_.names.size()));
    head_.first_data_line = data[0].line;
    if (head_.names[0].empty() && !head_.names.back().empty() && column_is(data, 0, is_word))
      head_.has_row_names = true;
    const auto is_marked = [](const Record& row) { return comment_mark(row.text) > 0; };
    head_.marks_are_labels = std::ranges::all_of(data, is_marked);
    return std::move(head_);
  }

 private:
  template <class Test>
  std::size_t first_row(Test test) const {
    return std::ranges::find_if(rows_, test, &Record::cells) - rows_.begin();
  }

  /// Where the last columns have empty cells, data is filled less far than the table, and a header further.
  bool spans_table(const Cells& row) const {
    const std::size_t filled = filled_width(row);
    if (filled < width_) return row.size() >= width_ && has_number(row) && !is_title(row);
    return filled == width_ || row.size() == rows_.back().cells.size();
  }

  Rows find_data() {
    const auto in_table = [&](const Cells& row) { return spans_table(row) || !is_title(row); };
    const std::size_t body = first_row([&](const Cells& row) { return has_number(row) && in_table(row); });
    if (body == rows_.size()) return {};
    for (std::size_t k = body; options_.header != false && k-- > 0;) {
      if (is_header_of_words(k)) {
        refuse_second_header(k);
        return below_header(k);
      }
    }
    const std::size_t start = first_row(in_table);
    const std::size_t full = first_row([&](const Cells& row) { return spans_table(row); });
    if (full > 0 && full <= start + 1 && full < rows_.size() && takes_short_header(full - 1))
      return rows_.subspan(full);
    const bool commented = take_commented_header(rows_[start].line);
    if (full == start && is_header(rows_.subspan(start), commented)) return below_header(start);
    for (const Record& title : rows_.first(start)) refuse_doubtful_title(title, rows_.subspan(start));
    return rows_.subspan(start);
  }

  bool is_header_of_words(std::size_t k) const {
    const Cells& row = rows_[k].cells;
    return spans_table(row) && !has_number(row) && stands_over_numbers(rows_.subspan(k), is_name);
  }

  Rows below_header(std::size_t k) {
    take_names(rows_[k].cells);
    return rows_.subspan(k + 1);
  }

  void take_names(const Cells& row) {
    head_.names.clear();
    for (const std::string_view cell : std::span(row).first(filled_width(row)))
      head_.names.push_back(name_of(cell));
  }

  /// Row k may be units, or a row of data with no number left in it, unless the one above reads as a title.
  void refuse_second_header(std::size_t k) const {
    if (k == 0 || width_ == 1 || !is_header_of_words(k - 1)) return;
    const Record& upper = rows_[k - 1];
    const Record& lower = rows_[k];
    const auto is_prose = [](const Record& row) { return row.text.contains(", "); };
    const bool repeats = std::ranges::adjacent_find(lower.cells) < lower.cells.begin() + width_ - 1;
    const bool labelled = column_is(rows_.subspan(k + 1), 0, is_word);
    const bool titled = (spaced_ && !labelled) || lower.line > upper.line + upper.breaks + 1 ||
                        comment_mark(upper.text) > 0 || (is_prose(upper) && !is_prose(lower));
    if (titled && !repeats) return;
    refuse(
        "{}: lines {} and {} both have words where the table has numbers; remove the one that is not the "
        "header{}",
        source_, upper.line, lower.line, options_.or_skip({lower.line}));
  }

  /// R leaves the column of row names out of its header.
  bool takes_short_header(std::size_t k) {
    const Record& header = rows_[k];
    const Rows data = rows_.subspan(k + 1);
    if (options_.header == false || options_.row_names == false || width_ < 3 ||
        filled_width(header.cells) + 1 != width_ || header.cells.size() + 1 != data[0].cells.size() ||
        std::ranges::any_of(header.cells, is_fraction) || mixes_words_and_numbers(data))
      return false;
    const bool numbered = count_in_column(data, 0, is_digits) == std::ssize(data);
    const bool quoted = is_quoted(header) && std::ranges::all_of(data, is_quoted) && (numbered || spaced_);
    if (!quoted && !options_.row_names) {
      if (options_.header || !(numbered || column_is(data, 0, is_word))) return false;
      refuse_misfit(header);
    }
    take_names(header.cells);
    head_.names.insert(head_.names.begin(), "");
    head_.has_row_names = true;
    return true;
  }

  /// NumPy writes its header as a comment.
  bool take_commented_header(std::size_t before_line) {
    for (const Record& comment : first_.comments) {
      if (comment.line < before_line && filled_width(comment.cells) == width_ && !has_number(comment.cells))
        take_names(comment.cells);
    }
    return !head_.names.empty();
  }

  /// Of a first row that is not plainly a header.
  bool is_header(Rows rows, bool commented) const {
    const Cells& row = rows[0].cells;
    const NumberLabels labels(rows);
    const bool counts = labels.count_from_zero();
    // Without a key to settle it, doubt needs more grounds.
    const bool numbered = options_.has_keys ? counts || labels.are_years() || labels.are_unlike_the_data()
                                            : counts && labels.over_fractions;
    const bool doubtful = numbered || mixes_words_and_numbers(rows) || quotes_set_it_apart(rows);
    if (options_.header == true && !doubtful && !commented) refuse_header_below_comment(rows[0]);
    if (options_.header) return *options_.header && (doubtful || !commented);
    const bool over_index = row[0].empty() && count_in_column(rows.subspan(1), 0, is_missing) == 0;
    if (counts && over_index && (labels.over_fractions || labels.values.size() > 2)) return true;
    if (doubtful) {
      refuse("{}, line {} may be a header or a row of data; put words in a header{}", source_, rows[0].line,
             options_.or_set("header = true or false"));
    }
    return false;
  }

  /// The comment may be the header that the user means, though it is not cut like the rows.
  void refuse_header_below_comment(const Record& row) const {
    const auto above = std::ranges::find(first_.comments, row.line - 1, &Record::line);
    if (above == first_.comments.end()) return;
    refuse(
        "{}: line {} is all numbers, and the comment above it does not have {} cells, so either may be the "
        "header. If the comment is, separate its names as the numbers are, or leave problem.header out; if "
        "not, remove the comment{}",
        source_, row.line, width_, options_.or_skip({above->line}));
  }

  /// Above a table without a header, a line with several cells may be its header or a row that lost some.
  void refuse_doubtful_title(const Record& title, Rows data) const {
    if (comment_mark(title.text) > 0 || title.text.starts_with('@')) return;
    if (std::ranges::none_of(title.cells, is_name) &&
        title.text.find_first_of("0123456789") != std::string_view::npos) {
      refuse("{}, line {} has only numbers, but is not cut like the rows below; mend or remove it{}", source_,
             title.line, options_.or_skip({title.line}));
    }
    if (options_.header == false) return;
    const bool is_labelled_row = has_number(title.cells) && column_is(data, 0, is_word);
    if (spaced_ ? is_labelled_row : filled_width(title.cells) > 1) refuse_misfit(title);
  }

  [[noreturn]] void refuse_misfit(const Record& row) const {
    const std::size_t cells = filled_width(row.cells);
    refuse(
        "{}, line {} has {} cells, and the rows below have {}. If delimiters stand within numbers, as "
        "thousands separators or decimal commas, remove them or quote the numbers. {}If the line is a title, "
        "remove it{}",
        source_, row.line, cells, width_,
        cells + 1 == width_
            ? fmt::format("If the rows start with names or numbers of their own, remove those{}. ",
                          options_.or_set("row_names = true"))
            : "",
        options_.or_skip({row.line}));
  }

  FirstRows first_;
  Rows rows_;
  std::size_t width_;
  bool spaced_;
  const std::string& source_;
  const DelimitedOptions& options_;
  TableHead head_;
};

}  // namespace

TableHead read_head(std::string_view text, Cut cut, const std::string& source,
                    const DelimitedOptions& options) {
  return HeadReader(text, cut, source, options).read();
}

}  // namespace mirrorflow
