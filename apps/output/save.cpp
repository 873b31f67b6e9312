#include <mirrorflow/apps/experiment/record.hpp>
#include <mirrorflow/apps/files.hpp>
#include <mirrorflow/apps/output/checksum.hpp>
#include <mirrorflow/apps/output/csv.hpp>
#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/apps/output/proof_files.hpp>
#include <mirrorflow/apps/output/rows.hpp>
#include <mirrorflow/apps/output/save.hpp>
#include <mirrorflow/apps/output/summary.hpp>
#include <mirrorflow/apps/report/report.hpp>
#include <mirrorflow/discretize/study/counter_example.hpp>
#include <mirrorflow/discretize/study/schema.hpp>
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
Checksums write_arrays(const Study& study, ResultFolder& folder) {
  Checksums files;
  const auto write = [&](const std::string& name, const Matrix& rows,
                         const std::vector<std::string>& columns) {
    const std::filesystem::path path = folder.stage(name);
    write_matrix(rows, columns, path);
    files[name] = file_checksum(path);
  };
  if (const auto& data = study.problem.own_data)
    write("data.csv", data->transposed().transpose(), data->names());
  if (study.run.own_increments) write("increments.csv", *study.run.own_increments, {});
  return files;
}

/// With paths relative to `home`, or full ones if that is empty. `files` are those that were saved beside it.
std::string saved_text(const Experiment& experiment, const std::filesystem::path& home, Checksums files) {
  const KeyValue resolved = saved_tables(experiment);
  KeyValue given = encode(experiment.given);
  KeyValue tables = resolved;
  // What stands for the user's files and arrays is not derived: no later run could find it again.
  for (const std::string& key : experiment.given.problem.own_data ? data_keys() : std::vector<std::string>{})
    (KeyPath("problem") / key).put(given, resolved["problem"][key]);
  for (const KeyPath key : {"problem.data", "run.increments"}) {
    key.put(given, key.in(resolved));
    const auto* path = key.in(resolved).as<std::string>();
    if (path == nullptr || !experiment.inputs.checksums.contains(*path)) continue;
    const std::string name = std::filesystem::path(*path).lexically_proximate(home).string();
    key.put(tables, name);
    files[name] = experiment.inputs.checksums.at(*path);
  }
  return std::string(resolved_mark) + toml_text(tables) + record_text(given, resolved, files);
}

void pass_with_matrix(const SharedMatrix& q, const std::string& text, const TextSink& sink) {
  if (!q || q->rows() < large_matrix_rows) return sink(text);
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

/// One that follows from the experiment. It names the same data and objects as the saved one does, and has no
/// record.
void write_derived_study(const Outcome& outcome, Study study, std::string_view comment,
                         const std::filesystem::path& home, const std::filesystem::path& path) {
  Experiment example;
  example.resolved = std::move(study);
  KeyValue tables = saved_tables(example);
  const KeyPath data = "problem.data";
  if (const auto* name = data.in(tables).as<std::string>();
      name != nullptr && outcome.experiment.inputs.checksums.contains(*name))
    data.put(tables, std::filesystem::path(*name).lexically_proximate(home).string());
  OutputFile file(path);
  pass_with_matrix(example.resolved.problem.Q, fmt::format("# {}\n{}", comment, toml_text(tables)),
                   [&](std::string_view part) { file.write(part); });
  file.close();
}

void write_proof(const Outcome& outcome, const std::string& method, const std::filesystem::path& home,
                 ResultFolder& folder) {
  const std::map<std::string, std::string_view> comments{
      {"counter_example", "`mirrorflow verify` finds the claim violated on this problem of the class."},
      {"cycle", "On this problem of the class the run enters a cycle."},
      {"energy", "`mirrorflow prove` certifies this energy."},
      {"worst_case", "On this problem of the class the run comes nearest to its worst case."}};
  const Proof& proof = outcome.proofs.at(method);
  for (const auto& [kind, name] : proof_files(outcome, method)) {
    if (comments.contains(kind)) {
      write_derived_study(outcome, proof.files.at(kind), comments.at(kind), home, folder.stage(name));
    } else {
      write_certificates(proof, folder.stage(name));
    }
  }
}

}  // namespace

double expected_bytes(const Experiment& experiment) {
  const Plan& plan = experiment.plan;
  const Outputs outputs = experiment.model.sde->outputs();
  const auto kept = static_cast<double>(std::min(plan.keep_paths, plan.paths));
  const double rows = static_cast<double>(plan.saves.size() * experiment.methods.size());
  const double increments =
      experiment.resolved.run.keep_increments == true
          ? static_cast<double>(plan.grid.steps) * static_cast<double>(experiment.model.sde->noise().drivers)
          : 0;
  check_memory(3 * increments, "run.keep_increments", "run fewer steps");
  return 12 * (rows * (7 * static_cast<double>(outputs.quantities.size()) +
                       kept * static_cast<double>(outputs.state.size() + outputs.quantities.size())) +
               kept * increments);
}

std::vector<std::string> files_of(Command command) {
  std::vector<std::string> names{summary_name, "experiment.toml", "stats.csv", "paths.csv"};
  if (command == Command::order) names.emplace_back("order.csv");
  return names;
}

std::string study_text(const Study& study) {
  std::string text;
  pass_with_matrix(study.problem.Q, toml_text(encode(study)), [&](std::string_view part) { text += part; });
  return text;
}

std::string resolved_text(const Experiment& experiment) {
  std::string text;
  pass_with_matrix(experiment.resolved.problem.Q, saved_text(experiment, {}, {}),
                   [&](std::string_view part) { text += part; });
  return text;
}

std::optional<std::string> save_outcome(const Outcome& outcome, ResultFolder& folder, bool report,
                                        const std::optional<std::filesystem::path>& destination) {
  const Experiment& experiment = outcome.experiment;
  write_stats(outcome.results, folder.stage("stats.csv"));
  write_paths(outcome, folder.stage("paths.csv"));
  const std::filesystem::path home =
      std::filesystem::weakly_canonical(std::filesystem::absolute(destination.value_or(folder.path())));
  const std::string text = saved_text(experiment, home, write_arrays(experiment.resolved, folder));
  OutputFile resolved(folder.stage("experiment.toml"));
  pass_with_matrix(experiment.resolved.problem.Q, text, [&](std::string_view part) { resolved.write(part); });
  resolved.close();
  for (std::size_t m = 0; m < experiment.methods.size(); ++m) {
    if (const auto name = counter_example_file(outcome, m))
      write_derived_study(outcome, counter_example_study(outcome, m),
                          "`mirrorflow verify` finds the claim violated on the last step of this run.", home,
                          folder.stage(*name));
    if (!outcome.proofs.empty()) write_proof(outcome, experiment.methods[m].spec.name, home, folder);
  }
  if (outcome.order) write_order(*outcome.order, folder.stage("order.csv"));
  if (experiment.resolved.run.keep_increments == true) write_increments(experiment, folder);
  std::optional<std::string> trouble;
  if (report) trouble = write_report(page_of(outcome), folder);
  const std::filesystem::path summary = folder.stage("summary.json");
  write_file(summary, summary_json(outcome, folder.files()));
  folder.commit();
  return trouble;
}

std::optional<std::string> save(const Outcome& outcome, const SaveOptions& options) {
  const Inputs& inputs = outcome.experiment.inputs;
  ResultFolder folder({options.folder, options.force}, inputs.files, inputs.fingerprint);
  return save_outcome(outcome, folder, options.report);
}

}  // namespace mirrorflow
