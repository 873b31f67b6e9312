#include <mirrorflow/apps/data/decimal_marks.hpp>
#include <mirrorflow/apps/data/delimited.hpp>
#include <mirrorflow/apps/data/records_ahead.hpp>
#include <mirrorflow/apps/data/totals.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/memory.hpp>

#include <boost/algorithm/string/predicate.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace mirrorflow {

namespace {

/// These list a matrix entry by entry, in rows that would pass for a table.
void refuse_matrix_formats(std::string_view text, const std::string& source) {
  const std::string_view top = text.substr(0, 400);
  const bool market = boost::icontains(top, "%MatrixMarket");
  if (market || boost::contains(top, "# type: sparse")) {
    refuse("{} is {} file, which lists entries and not rows; save the table as CSV or in LIBSVM's format",
           source, market ? "a Matrix Market" : "an Octave sparse matrix");
  }
}

/// Puts each word's place in byte order into the last row.
void rank_words(const Cells& words, Matrix& values, const DelimitedOptions& options) {
  std::map<std::string_view, double> ranks;
  for (const std::string_view word : words) ranks[word] = 0;
  if (ranks.size() == 2) {
    const std::string_view negative = ranks.begin()->first;
    const std::string_view positive = ranks.rbegin()->first;
    if (boost::iequals(negative, positive))
      refuse("the only labels, {} and {}, are one word; the target needs two", shown(negative),
             shown(positive));
    if (options.note && boost::ilexicographical_compare(positive, negative))
      options.note(
          fmt::format("{} is the positive class, since capitals come first in byte order", shown(positive)));
  }
  for (double rank = 0; auto& entry : ranks) entry.second = rank++;
  for (Index i = 0; i < std::ssize(words); ++i) values(values.rows() - 1, i) = ranks[words[i]];
}

/// A row's label is in one of the first columns that are not read.
std::vector<Index> label_columns(const std::vector<Index>& read, Index width) {
  constexpr std::size_t most = 2;
  const std::set<Index> taken(read.begin(), read.end());
  std::vector<Index> columns;
  for (Index j = 0; j < width && columns.size() < most; ++j) {
    if (!taken.contains(j)) columns.push_back(j);
  }
  return columns;
}

}  // namespace

DelimitedTable::DelimitedTable(std::string_view text, std::string source, DelimitedOptions options)
    : text_(text), source_(std::move(source)), options_(std::move(options)) {
  refuse_matrix_formats(text_, source_);
  const Cut cut = choose_cut(text_, source_, options_);
  delimiter_ = cut.delimiter;
  head_ = read_head(text_, cut, source_, options_);
  if (!options_.delimiter && names().back().empty()) refuse_split_numbers();
}

/// With no header to count the columns, only the zeros of 1,005 show that it is one number.
void DelimitedTable::refuse_split_numbers() const {
  if (delimiter_ != ',' && delimiter_ != ' ') return;
  const auto is_split = [](std::string_view first, std::string_view second) {
    if (first.starts_with('-')) first.remove_prefix(1);
    const std::string_view group = second.substr(0, second.find('.'));
    return is_digits(first) && first.size() <= 3 && first[0] != '0' && is_digits(group) &&
           group.size() == 3 && group[0] == '0' && first.end() + 1 == second.begin();
  };
  for (const Record& row : FirstRows(text_, delimiter_, options_).rows) {
    const auto first = std::ranges::adjacent_find(row.cells, is_split);
    if (row.line < head_.first_data_line || first == row.cells.end()) continue;
    refuse("{}, line {}: {} may be one number with a thousands separator; remove the separators{}", source_,
           row.line, shown({first[0].begin(), first[1].end()}),
           options_.or_set(fmt::format("delimiter = \"{}\" if it is two", delimiter_)));
  }
}

bool DelimitedTable::looks_like_data(const Cells& row) const {
  return fits(row) && std::ranges::count_if(row, is_number) >= std::min<Index>(2, std::ssize(names()));
}

/// Two stray quotes, such as ditto marks, make one cell of the rows between them.
void DelimitedTable::refuse_swallowed_rows(const Record& record) const {
  const DelimitedOptions plain;
  int rows = 0;
  Record line;
  for (std::string_view rest = record.text; !rest.empty();) {
    if (RecordReader(take_line(rest), delimiter_, plain).next(line) && looks_like_data(line.cells)) ++rows;
  }
  if (rows > 1) {
    refuse(
        "{}, line {}: a quote makes one cell of lines {} to {}, which look like rows; remove the stray "
        "quotes, or the line breaks within the cell",
        source_, record.line, record.line, record.line + record.breaks);
  }
}

void DelimitedTable::check_row(const Record& row) const {
  if (!fits(row.cells)) {
    refuse("{}, line {} has {} cells, where the table has {} columns; mend or remove the line{}", source_,
           row.line, row.cells.size() < names().size() ? row.cells.size() : filled_width(row.cells),
           names().size(), options_.or_skip({row.line}));
  }
  if (comment_mark(row.text) > 0 && !options_.comments && !head_.marks_are_labels) {
    refuse(
        "{}, line {} starts with {}, so it may be a comment or a row of data; remove the mark or the line{}",
        source_, row.line, shown(row.cells[0]), options_.or_set("comments = true or false"));
  }
}

Matrix DelimitedTable::read(const std::vector<Index>& columns, bool labels) const {
  const std::size_t most_rows = 1 + std::min(line_ends(text_), text_.size() / names().size());
  check_memory(2 * static_cast<double>(columns.size() * most_rows), "the data of " + source_,
               "use fewer rows or features");
  Matrix values(columns.size(), most_rows);
  Cells words;  // the label of each row, if they are words
  DecimalMarks marks(options_.decimal, columns.size());
  TotalLabels totals;
  const std::vector<Index> labelled = label_columns(columns, std::ssize(names()));
  std::size_t rows = 0;
  bool notes_comment = options_.note && !options_.comments;
  RecordsAhead reader(text_, delimiter_, options_, columns);
  while (const RecordsAhead::Row* const next = reader.next()) {
    const RecordsAhead::Row& row = *next;
    if (row.breaks > 0) refuse_swallowed_rows(row);
    if (row.is_comment && notes_comment && looks_like_data(row.cells) && !labelled.empty()) {
      options_.note(
          fmt::format("{}, line {} is left out as a comment; problem.comments = false reads such rows",
                      source_, row.line));
      notes_comment = false;
    }
    if (row.line < head_.first_data_line || row.is_comment) continue;
    check_row(row);
    for (const Index j : labelled) totals.see(row.cells[j], row.line, rows);
    for (std::size_t k = 0; k < columns.size(); ++k) {
      const std::string_view cell = row.cells[columns[k]];
      const double value = marks.parse(cell, row.numbers[k], row.line, k);
      const bool word = labels && k + 1 == columns.size() && words.size() == rows && is_word(cell);
      if (word) words.push_back(cell);
      if (!word && (!std::isfinite(value) || (k + 1 == columns.size() && !words.empty())))
        refuse_cell(row, columns[k]);
      values(static_cast<Index>(k), static_cast<Index>(rows)) = value;
    }
    ++rows;
  }
  marks.check(source_, delimiter_, options_);
  totals.check(rows, source_, options_);
  values.conservativeResize(Eigen::NoChange, static_cast<Index>(rows));
  rank_words(words, values, options_);
  return values;
}

std::string DelimitedTable::or_skip_rows(Index first, Index end) const {
  std::set<std::size_t> lines;
  RecordReader reader(text_, delimiter_, options_);
  Index number = 0;
  for (Record row; number < end && reader.next(row);) {
    if (row.line >= head_.first_data_line && !row.is_comment && number++ >= first) lines.insert(row.line);
  }
  return options_.or_skip(lines);
}

void DelimitedTable::refuse_cell(const Record& row, Index column) const {
  const std::string_view cell = row.cells[column];
  refuse("{}, line {}, {}: {}, {}remove the row{}", source_, row.line, column_label(*this, column),
         is_missing(cell) ? fmt::format("the value is missing ({}); fill it in", shown(cell))
                          : fmt::format("{} is not a finite number; write a plain number", shown(cell)),
         options_.has_keys ? "leave the column out of problem.features, " : "or ",
         options_.or_skip({row.line}));
}

Matrix read_numbers(std::string_view text, std::string source) {
  const DelimitedTable table(text, std::move(source), {.has_keys = false});
  std::vector<Index> columns(table.names().size() - (table.has_row_names() ? 1 : 0));
  std::iota(columns.begin(), columns.end(), table.has_row_names() ? 1 : 0);
  return table.read(columns, false).transpose();
}

}  // namespace mirrorflow
