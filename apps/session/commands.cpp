#include <mirrorflow/apps/output/save.hpp>
#include <mirrorflow/apps/session/commands.hpp>
#include <mirrorflow/apps/session/session.hpp>
#include <mirrorflow/apps/sweep/sweep.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include <set>

namespace mirrorflow {

namespace {

class Commands {
 public:
  Commands(const Request& request, Cluster& cluster)
      : request_(request),
        cluster_(cluster),
        speaks_(cluster.rank() == 0 && !request.quiet),
        progress_(speaks_ && isatty(STDERR_FILENO) != 0
                      ? [](const std::string& text) { fmt::print(stderr, "{}", text); }
                      : ProgressBar::Writer()) {}
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;
  ~Commands() { progress_.clear(); }

  ExitStatus single(const Source& source) {
    Experiment experiment = read_experiment(source, request_.command);
    open(experiment.inputs.files, experiment.inputs.fingerprint);
    if (top_) top_->expect("", files_of(request_.command), !request_.no_report);
    set_older_aside();
    const Outcome outcome = run(std::move(experiment), top_, "");
    if (top_) conclude(*top_, printed_results(outcome));
    return outcome.status();
  }

  ExitStatus sweep(const Source& source) {
    Sweep sweep(source, request_.command, request_.sweeps);
    open(sweep.input_files, sweep.fingerprint);
    if (!top_) {
      for (SweepPoint& point : sweep.points) run_point(point);
      return sweep.status();
    }
    ResultFolder& top = *top_;
    sweep.expect_in(top, !request_.no_report);
    set_older_aside();
    // It marks the folder as unfinished, and as this sweep's.
    if (const CheckpointFile mark = checkpoint_file("", sweep.fingerprint); !mark.read()) mark.write("sweep");
    try {
      for (SweepPoint& point : sweep.points) run_point(point);
      warn(sweep.save(top, !request_.no_report));
    } catch (const std::exception&) {
      const bool left_points = !std::filesystem::exists(top.path() / summary_name) &&
                               std::filesystem::exists(top.path() / sweep.points[0].folder / summary_name);
      // With nothing to resume, the mark would only stand in the way of the folder's earlier sweep.
      if (!left_points && checkpoints_in(top.path()).size() == 1) std::filesystem::remove(top.checkpoint());
      throw;
    }
    for (const std::string& note : sweep.notes()) warn(note);
    conclude(top, sweep.table().text());
    return sweep.status();
  }

 private:
  void open(std::vector<std::filesystem::path> inputs, const std::string& fingerprint) {
    inputs.push_back(request_.file);
    if (cluster_.rank() == 0) top_.emplace(request_.folder, std::move(inputs), fingerprint);
  }

  void set_older_aside() {
    if (top_ && request_.folder.resume) warn(set_older_checkpoints_aside(top_->path()));
  }

  /// `part` is a sweep's point, or empty.
  CheckpointFile checkpoint_file(const std::string& part, const std::string& fingerprint) const {
    if (!top_) return {"", "", fingerprint};
    return {top_->path() / part / checkpoint_name, top_->staging(), fingerprint};
  }

  void run_point(SweepPoint& point) {
    Experiment experiment = read_experiment(point.source, request_.command);
    std::optional<ResultFolder> folder;
    if (top_)
      folder.emplace(FolderOptions{top_->place_for(point.folder), true, true}, experiment.inputs.files, "");
    point.record(run(std::move(experiment), folder, point.folder));
    if (top_ && folder) top_->adopt(*folder);
  }

  Outcome run(Experiment experiment, std::optional<ResultFolder>& folder, const std::string& part) {
    const double bytes = expected_bytes(experiment);
    if (folder) folder->check_space(bytes);
    Session session(cluster_, progress_, checkpoint_file(part, experiment.inputs.fingerprint),
                    request_.folder.resume);
    const Runner runner = [&](const Plan& plan, const std::string& stage) {
      try {
        return session.run(plan, stage);
      } catch (const Interrupted&) {
        if (top_) top_->keep_checkpoints();
        throw;
      }
    };
    Outcome outcome =
        mirrorflow::run(std::move(experiment), runner, [&](const std::string& note) { warn(note, part); });
    if (!part.empty()) session.keep_finished();
    if (top_ && folder) warn(save_outcome(outcome, *folder, !request_.no_report, top_->path() / part));
    return outcome;
  }

  /// Notes bear on whether the results can be trusted, so --quiet does not hide them.
  void warn(const std::optional<std::string>& note, const std::string& first_point = "") {
    if (!note || cluster_.rank() > 0 || !said_.insert(*note).second) return;
    progress_.clear();
    fmt::print(stderr, "note: {}{}\n", *note, first_point.empty() ? "" : " (first at " + first_point + ")");
  }

  void conclude(const ResultFolder& folder, const std::string& table) {
    for (const std::string& name : checkpoints_in(folder.path()))
      std::filesystem::remove(folder.path() / name);
    progress_.clear();
    if (speaks_)
      fmt::print("{}\n{}: {}\n", table, request_.no_report ? "Results" : "Report",
                 (request_.no_report ? folder.path() : folder.path() / "report.html").string());
  }

  const Request& request_;
  Cluster& cluster_;
  bool speaks_;
  ProgressBar progress_;
  std::set<std::string> said_;
  std::optional<ResultFolder> top_;  // only on rank 0
};

}  // namespace

ExitStatus carry_out(const Request& request, Cluster& cluster) {
  Source source = Source::from_file(request.file);
  source.overrides = request.overrides;
  Commands commands(request, cluster);
  return request.sweeps.empty() ? commands.single(source) : commands.sweep(source);
}

}  // namespace mirrorflow
