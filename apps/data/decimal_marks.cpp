#include <mirrorflow/apps/data/decimal_marks.hpp>
#include <mirrorflow/lib/error.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

/// Whether the mark could as well group thousands, as in 12,345.
bool may_group_thousands(std::string_view cell, char mark) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const std::size_t at = cell.find(mark);
  return at >= 1 && at <= 3 && cell.size() == at + 4 && cell[0] != '0' &&
         cell.find_first_of("eE") == std::string_view::npos;
}

}  // namespace

void DecimalMarks::Mark::see(std::string_view cell, char mark, std::size_t where) {
  if (line == 0) *this = {where, cell};
  certain = !may_group_thousands(cell, mark);
}

void DecimalMarks::check(const std::string& source, char delimiter, const DelimitedOptions& options) const {
  if (given_) return;
  if (point_.line > 0 && comma_.line > 0) {
    refuse("{}: line {} has {} and line {} has {}; use one decimal mark, and no thousands separators", source,
           point_.line, shown(point_.example), comma_.line, shown(comma_.example));
  }
  // Semicolons come with decimal commas, and other delimiters with points; the unusual mark must prove
  // itself. So must a point where 2.800 stands among whole numbers, since a decimal would have lost its zeros
  // too.
  const bool doubt_points = delimiter == ';' || std::ranges::any_of(columns_, [](const Column& column) {
                              return column.whole && column.padded;
                            });
  const Mark& unusual = doubt_points && (comma_.line == 0 || delimiter == ';') ? point_ : comma_;
  if (unusual.line > 0 && !unusual.certain) {
    refuse("{}, line {}: {} may be a decimal or have a thousands separator; remove the separators{}", source,
           unusual.line, shown(unusual.example),
           options.or_set(fmt::format("decimal = \"{}\"", &unusual == &point_ ? '.' : ',')));
  }
}

}  // namespace mirrorflow
