#include <mirrorflow/apps/data/table.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/lib/error.hpp>

#include <boost/algorithm/string/predicate.hpp>

#include <algorithm>

namespace mirrorflow {

Matrix MemoryTable::read(const std::vector<Index>& columns, bool /*labels*/) const {
  for (const Index j : columns) {
    for (Index i = 0; i < transposed_.cols(); ++i) {
      if (!std::isfinite(transposed_(j, i)))
        refuse("row {}, {} is not a finite number; remove the row or the column", i + 1,
               column_label(*this, j));
    }
  }
  return transposed_(columns, Eigen::indexing::all);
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
  refuse("no column is called {}; {}", shown(name), suggestion(name, names));
}

std::string column_label(const DataTable& table, Index column) {
  const std::string& name = table.names()[column];
  return name.empty() ? fmt::format("column {}", column + 1)
                      : fmt::format("column {} ({})", column + 1, shown(name));
}

}  // namespace mirrorflow
