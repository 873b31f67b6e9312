#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/output/csv.hpp>
#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/apps/output/rows.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/compile.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>

namespace mirrorflow {

namespace {

void write_rows(const std::filesystem::path& path, const std::string& header, std::size_t count,
                std::size_t cells, const RowFormatter& append_row) {
  OutputFile file(path);
  file.write(header);
  format_rows(count, cells, append_row, [&](std::string_view text) { file.write(text); });
  file.close();
}

void append_cells(std::string& line, std::initializer_list<double> values) {
  for (const double value : values) append_number(line += ',', value);
}

void append_step_and_time(std::string& line, const SavePoint& save) {
  line += fmt::format_int(save.step).c_str();
  append_cells(line, {save.time});
}

std::string header_of(const std::vector<std::string>& names) {
  std::string header;
  for (const std::string& name : names) (header += &name == names.data() ? "" : ",") += csv_text(name);
  return names.empty() ? "" : header + "\n";
}

/// The columns of paths.csv after `t`: every method's states, then every method's quantities.
std::vector<std::string> path_columns(const Results& results, const std::string& left_out) {
  // The fullest list first, so that a baseline's missing y does not change the order.
  std::vector<std::string> columns =
      std::ranges::max_element(results.methods, {}, [](const MethodResults& method) {
        return method.state_names.size();
      })->state_names;
  const Index states = std::ssize(columns);
  for (const MethodResults& method : results.methods) {
    for (const std::string& name : method.quantity_names) {
      if (is_written(name) && name != left_out &&
          std::find(columns.begin() + states, columns.end(), name) == columns.end())
        columns.push_back(name);
    }
  }
  return columns;
}

}  // namespace

void append_number(std::string& line, double value) {
  if (!std::isfinite(value)) return;
  std::array<char, 32> digits;
  line.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
}

std::string csv_text(std::string_view text) {
  std::string cell(text);
  if (trimmed(text).find_first_of("=+-@\r") == 0 && !parse_number(text)) cell.insert(0, "'");
  if (cell.find_first_of(",;\"\t\r\n") == std::string::npos) return cell;
  return '"' + boost::replace_all_copy(cell, "\"", "\"\"") + '"';
}

std::array<double, 7> statistics_row(const MethodResults& method, std::size_t index) {
  const Moments& moments = method.moments[index];
  const auto& band = method.bands[index];
  const double present = moments.count > 0 ? 1 : not_a_number;
  return {present * moments.mean,
          present * moments.standard_error(),
          present * moments.deviation(),
          moments.count,
          band[0],
          band[1],
          band[2]};
}

void write_stats(const Results& results, const std::filesystem::path& path) {
  std::vector<std::string> names;
  for (const MethodResults& method : results.methods) names.push_back(csv_text(method.name) + ",");
  const std::size_t saves = results.saves.size();
  write_rows(
      path, "method,step,t,quantity,mean,stderr,std,count,q05,q50,q95\n", names.size() * saves,
      10 * results.methods[0].quantity_names.size(), [&](std::size_t row, std::string& text) {
        const MethodResults& method = results.methods[row / saves];
        std::string start = names[row / saves];
        append_step_and_time(start, results.saves[row % saves]);
        start += ',';
        for (std::size_t q = 0; q < method.quantity_names.size(); ++q) {
          if (!is_written(method.quantity_names[q])) continue;
          (text += start) += method.quantity_names[q];
          for (const double value : statistics_row(method, row % saves * method.quantity_names.size() + q))
            append_number(text += ',', value);
          text += '\n';
        }
      });
}

void write_paths(const Outcome& outcome, const std::filesystem::path& path) {
  const Results& results = outcome.results;
  // A ledger's bound is one on the mean, and says nothing of a path.
  const std::vector<std::string> columns =
      path_columns(results, outcome.experiment.model.flow ? "bound" : "");
  std::vector<std::vector<Index>> sources;  // for each method and column, a row of its kept matrices or -1
  for (const MethodResults& method : results.methods) {
    // Most columns are the method's states in their order, and there may be millions.
    const Index same = std::ranges::mismatch(columns, method.state_names).in1 - columns.begin();
    std::unordered_map<std::string_view, Index> rows;
    Index row = same;
    for (const std::string& name : method.state_names | std::views::drop(same)) rows.emplace(name, row++);
    for (const std::string& name : method.quantity_names) rows.emplace(name, row++);
    std::vector<Index>& source = sources.emplace_back(std::from_range, std::views::iota(Index{0}, same));
    for (const std::string& name : columns | std::views::drop(same))
      source.push_back(rows.contains(name) ? rows[name] : -1);
  }
  const std::size_t saves = results.saves.size();
  const std::size_t kept = results.methods[0].kept.size();
  write_rows(path, "method,path,step,t," + header_of(columns), results.methods.size() * kept * saves,
             columns.size() + 4, [&](std::size_t row, std::string& text) {
               const std::size_t m = row / (kept * saves);
               const std::size_t number = row / saves % kept;
               ((text += csv_text(results.methods[m].name)) += ',') += fmt::format_int(number).c_str();
               append_step_and_time(text += ',', results.saves[row % saves]);
               const auto values = results.methods[m].kept[number].col(static_cast<Index>(row % saves));
               for (const Index source : sources[m])
                 append_number(text += ',', source < 0 ? not_a_number : values[source]);
               text += '\n';
             });
}

void write_order(const OrderStudy& study, const std::filesystem::path& path) {
  std::string text =
      "method,dt,strong_error,strong_stderr,weak_error,weak_stderr,failed_paths,seconds_per_path\n";
  for (const MethodOrder& method : study.methods) {
    for (const OrderLevel& level : method.levels) {
      const double present = level.strong.count > 0 ? 1 : not_a_number;
      append_cells(text += csv_text(method.name),
                   {level.step_size, present * level.strong.mean, present * level.strong.standard_error(),
                    present * level.weak.mean, present * level.weak.standard_error(),
                    static_cast<double>(level.failed_paths), level.seconds});
      text += '\n';
    }
  }
  write_file(path, text);
}

void write_matrix(const Matrix& rows, const std::vector<std::string>& names,
                  const std::filesystem::path& path) {
  write_rows(path, header_of(names), rows.rows(), rows.cols(), [&](std::size_t row, std::string& text) {
    for (Index j = 0; j < rows.cols(); ++j)
      append_number(text += j > 0 ? "," : "", rows(static_cast<Index>(row), j));
    text += '\n';
  });
}

}  // namespace mirrorflow
