#include <mirrorflow/apps/files.hpp>
#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/apps/output/save.hpp>
#include <mirrorflow/apps/output/summary.hpp>

namespace mirrorflow {

void Sweep::expect_in(ResultFolder& top, bool report) const {
  top.expect("", {"sweep.csv"}, report);
  for (const SweepPoint& point : points) top.expect(point.folder, files_of(command), report);
}

std::optional<std::string> Sweep::save(ResultFolder& top, bool report) const {
  write_file(top.stage("sweep.csv"), csv());
  std::optional<std::string> trouble = report ? write_report(page(), top) : std::nullopt;
  const std::filesystem::path summary = top.stage(summary_name);
  write_file(summary, sweep_summary_json(command, keys, points, {fingerprint, top.files()}));
  top.commit();
  return trouble;
}

Sweep run_sweep(const Study& study, Command command, const std::vector<std::string>& assignments,
                const std::optional<SaveOptions>& saving) {
  if (assignments.empty()) refuse("a sweep needs a list of values, such as run.dt=[0.1,0.05]");
  Sweep sweep({.name = study.origin.name, .folder = study.origin.folder, .study = study}, command,
              assignments);
  std::optional<ResultFolder> top;
  if (saving) {
    top.emplace(FolderOptions{saving->folder, saving->force}, sweep.input_files, sweep.fingerprint);
    sweep.expect_in(*top, saving->report);
  }
  for (SweepPoint& point : sweep.points) {
    const Outcome outcome = run(read_experiment(point.source, command));
    point.record(outcome);
    if (!top) continue;
    ResultFolder folder({top->place_for(point.folder), true, true}, outcome.experiment.inputs.files, "");
    if (const auto trouble = save_outcome(outcome, folder, saving->report, top->path() / point.folder))
      point.notes.push_back(*trouble);
    top->adopt(folder);
  }
  if (top) sweep.save(*top, saving->report);
  return sweep;
}

}  // namespace mirrorflow
