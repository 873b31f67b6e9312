#include <mirrorflow/apps/output/checksum.hpp>
#include <mirrorflow/apps/output/csv.hpp>
#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/apps/output/rows.hpp>
#include <mirrorflow/apps/output/save.hpp>
#include <mirrorflow/apps/output/summary.hpp>
#include <mirrorflow/apps/report/report.hpp>
#include <mirrorflow/lib/system/memory.hpp>

#include <fmt/format.h>

namespace mirrorflow {

namespace {

void write_increments(const Experiment& experiment, ResultFolder& folder) {
  const Plan& plan = experiment.plan;
  const Index drivers = experiment.model.sde->noise().drivers;
  for (Index path = 0; path < std::min(plan.keep_paths, plan.paths); ++path) {
    BrownianPath brownian(plan.seed, path, 1, drivers, 0);
    Matrix increments(plan.grid.steps, drivers);
    for (Index step = 0; step < plan.grid.steps; ++step)
      increments.row(step) =
          brownian.next(plan.grid.length(step), plan.increments ? &*plan.increments : nullptr);
    write_matrix(experiment.turned_increments(std::move(increments), false), {},
                 folder.stage(fmt::format("increments-{}.csv", path)));
  }
}

/// Writes the arrays that a program gave in place of files.
Checksums write_supplied(const Supplied& supplied, ResultFolder& folder) {
  Checksums files;
  const auto write = [&](const std::string& name, const Matrix& rows,
                         const std::vector<std::string>& columns) {
    const std::filesystem::path path = folder.stage(name);
    write_matrix(rows, columns, path);
    files[name] = file_checksum(path);
  };
  if (supplied.data) write("data.csv", supplied.data->transposed().transpose(), supplied.data->names());
  if (supplied.increments) write("increments.csv", *supplied.increments, {});
  return files;
}

/// With paths relative to `home`, or full ones if that is empty. `files` are those that were saved beside it.
std::string saved_text(const Experiment& experiment, const std::filesystem::path& home, Checksums files) {
  toml::table tables = experiment.resolved;
  for (const auto& [title, key] : file_keys) {
    const auto read = experiment.checksums.find(tables[title][key].value_or(std::string()));
    if (read == experiment.checksums.end()) continue;
    const std::string name = std::filesystem::path(read->first).lexically_proximate(home).string();
    tables[title].as_table()->insert_or_assign(key, name);
    files[name] = read->second;
  }
  return std::string(resolved_mark) + toml_text(tables) +
         record_text(experiment.given, experiment.resolved, files);
}

void pass_resolved(const Experiment& experiment, const std::string& text, const TextSink& sink) {
  const std::shared_ptr<const Matrix>& q = experiment.supplied.large_q;
  if (!q) return sink(text);
  // The whole matrix takes the place of the line with its first row.
  const std::size_t key = text.find("\nQ = ");
  sink(text.substr(0, key) + "\nQ = [\n");
  const auto append_row = [&](std::size_t row, std::string& out) {
    for (Index j = 0; j < q->cols(); ++j)
      append_real((*q)(static_cast<Index>(row), j), out += j == 0 ? "[" : ", ");
    out += "],\n";
  };
  format_rows(q->rows(), q->cols(), append_row, sink);
  sink("]" + text.substr(text.find('\n', key + 1)));
}

}  // namespace

double expected_bytes(const Experiment& experiment) {
  const Plan& plan = experiment.plan;
  const Outputs outputs = experiment.model.sde->outputs();
  const auto kept = static_cast<double>(std::min(plan.keep_paths, plan.paths));
  const double rows = static_cast<double>(plan.saves.size() * experiment.methods.size());
  const double increments =
      experiment.keep_increments
          ? static_cast<double>(plan.grid.steps) * static_cast<double>(experiment.model.sde->noise().drivers)
          : 0;
  check_memory(3 * increments, "run.keep_increments", "run fewer steps");
  return 12 * (rows * (7 * static_cast<double>(outputs.quantities.size()) +
                       kept * static_cast<double>(outputs.state.size() + outputs.quantities.size())) +
               kept * increments);
}

std::string resolved_text(const Experiment& experiment) {
  std::string text;
  pass_resolved(experiment, saved_text(experiment, {}, {}), [&](std::string_view part) { text += part; });
  return text;
}

std::optional<std::string> save_outcome(const Outcome& outcome, ResultFolder& folder, bool report,
                                        const std::optional<std::filesystem::path>& destination) {
  const Experiment& experiment = outcome.experiment;
  write_stats(outcome.results, folder.stage("stats.csv"));
  write_paths(outcome, folder.stage("paths.csv"));
  const std::filesystem::path home =
      std::filesystem::weakly_canonical(std::filesystem::absolute(destination.value_or(folder.path())));
  const std::string text = saved_text(experiment, home, write_supplied(experiment.supplied, folder));
  OutputFile resolved(folder.stage("experiment.toml"));
  pass_resolved(experiment, text, [&](std::string_view part) { resolved.write(part); });
  resolved.close();
  if (outcome.order) write_order(*outcome.order, folder.stage("order.csv"));
  if (experiment.keep_increments) write_increments(experiment, folder);
  std::optional<std::string> trouble;
  if (report) trouble = write_report(page_of(outcome), folder);
  const std::filesystem::path summary = folder.stage("summary.json");
  write_file(summary, summary_json(outcome, folder.files()));
  folder.commit();
  return trouble;
}

}  // namespace mirrorflow
