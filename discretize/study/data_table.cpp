#include <mirrorflow/discretize/study/data_table.hpp>
#include <mirrorflow/discretize/study/quoting.hpp>
#include <mirrorflow/lib/error.hpp>

#include <boost/algorithm/string/predicate.hpp>

#include <algorithm>
#include <span>

namespace mirrorflow {

namespace {

/// What pandas and readr call a column that had no name, and what people put above row numbers.
bool stands_for_no_name(const std::string& name) {
  return name.empty() || name == "#" || name.starts_with("Unnamed: ") || name.starts_with("...");
}

/// What pandas' reset_index() calls the old index, the first time and the second.
bool is_reset_index(const std::string& name) { return name == "index" || name == "level_0"; }

bool counts_up(const Vector& values) {
  const auto steps = static_cast<double>(values.size() - 1);
  return values == Vector::LinSpaced(values.size(), values[0], values[0] + steps);
}

/// From 0 or 1, in any order.
bool numbers_every_row(Vector values) {
  const double lowest = values.minCoeff();
  if (lowest != 0 && (lowest != 1 || values.size() < 3)) return false;
  if (values.maxCoeff() != lowest + static_cast<double>(values.size() - 1)) return false;
  std::sort(values.begin(), values.end());
  return counts_up(values);
}

bool are_counts(const Vector& values) {
  return (values.array() >= 0 && values.array() == values.array().round()).all();
}

/// As an index is once some rows have been dropped: it rises from a small number, mostly by one.
bool counts_with_gaps(const Vector& values) {
  const Index steps = values.size() - 1;
  const Eigen::ArrayXd rises = values.tail(steps) - values.head(steps);
  return steps >= 3 && are_counts(values) && values[0] <= static_cast<double>(steps) && (rises > 0).all() &&
         2 * (rises == 1).count() > steps;
}

}  // namespace

Matrix MemoryTable::read(const std::vector<Index>& columns, bool labels) const {
  for (const Index j : columns) {
    const auto flaw = flaws_.find(j);
    if (flaw == flaws_.end() || (flaw->second.is_labels && labels && j == columns.back())) continue;
    refuse("row {}, {} is {}, or leave the column out of problem.features", flaw->second.row + 1,
           column_label(*this, j), flaw->second.what);
  }
  Matrix values = transposed_(columns, Eigen::indexing::all);
  const std::span entries(values.data(), values.size());
  const Index bad =
      std::ranges::find_if_not(entries, [](double value) { return std::isfinite(value); }) - entries.begin();
  if (bad < values.size()) {
    refuse("row {}, {} is missing, masked or not a finite number; remove the row or the column",
           bad / values.rows() + 1, column_label(*this, columns[bad % values.rows()]));
  }
  return values;
}

Index column_named(const DataTable& table, const std::string& name) {
  const std::vector<std::string>& names = table.names();
  for (const bool exact : {true, false}) {
    const auto matches = [&](const std::string& known) {
      return exact ? known == name : boost::iequals(known, trimmed(name));
    };
    const auto count = std::ranges::count_if(names, matches);
    if (count == 1) return std::ranges::find_if(names, matches) - names.begin();
    if (count > 1) refuse("{} columns are called {}; give the column's number instead", count, shown(name));
  }
  if (std::ranges::all_of(names, &std::string::empty))
    refuse("the data has no header, so no column is called {}; give the column's number, from 1",
           shown(name));
  if (const auto foreign = std::ranges::find_if_not(names, is_utf8); foreign != names.end()) {
    refuse(
        "no column is called {}, and the header has {}; save the file as UTF-8, or give the column's number",
        shown(name), shown(*foreign));
  }
  refuse("no column is called {}; {}", shown(name), suggestion(name, names));
}

std::string column_label(const DataTable& table, Index column) {
  const std::string& name = table.names()[column];
  return name.empty() ? fmt::format("column {}", column + 1)
                      : fmt::format("column {} ({})", column + 1, shown(name));
}

Index count_row_numbers(const DataTable& table, const std::vector<Index>& columns, const Matrix& values) {
  const std::vector<std::string>& names = table.names();
  const Index features = std::ssize(columns) - 1;
  const auto refuse_doubt = [&](Index column, std::string_view why) {
    // The key takes out one column only.
    const bool key_helps = column == 0 && !is_reset_index(names[1]);
    refuse("{} {}, so it may be an index; {}list the features in problem.features",
           column_label(table, column), why, key_helps ? "set problem.row_names = true or false, or " : "");
  };
  const bool has_header = !std::ranges::all_of(names, &std::string::empty);
  Index count = 0;
  // Each time that a frame is saved and read again, it gains another.
  for (; has_header && count < features; ++count) {
    if (!stands_for_no_name(names[columns[count]]) || columns.back() < columns[count]) break;
    if (!counts_up(values.row(count))) refuse_doubt(columns[count], "has no name of its own");
  }
  if (!has_header && features > 1 && columns[0] == 0 &&
      (numbers_every_row(values.row(0)) || counts_with_gaps(values.row(0))))
    refuse_doubt(0, "numbers the rows");
  for (Index k = count; count + 1 < features && k < features && is_reset_index(names[columns[k]]); ++k) {
    if (are_counts(values.row(k))) refuse_doubt(columns[k], "has only whole numbers");
  }
  // R's read.csv() calls a column without a name X.
  if (const std::string& first = names[columns[count]]; count + 1 < features &&
                                                        (first == "X" || boost::iequals(first, "index")) &&
                                                        numbers_every_row(values.row(count)))
    refuse_doubt(columns[count], "numbers the rows");
  return count;
}

}  // namespace mirrorflow
