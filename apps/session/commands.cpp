#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/apps/output/save.hpp>
#include <mirrorflow/apps/output/summary.hpp>
#include <mirrorflow/apps/session/commands.hpp>
#include <mirrorflow/apps/session/session.hpp>
#include <mirrorflow/apps/sweep.hpp>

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
    std::optional<ResultFolder> folder;
    open(folder, request_.folder, experiment.input_files, experiment.fingerprint);
    const Outcome outcome = run(std::move(experiment), folder, false);
    if (folder) conclude(*folder, printed_results(outcome));
    return outcome.status();
  }

  ExitStatus sweep(const Source& source) {
    Sweep sweep(source, request_.command, request_.sweeps);
    std::optional<ResultFolder> top;
    open(top, request_.folder, sweep.input_files, sweep.fingerprint);
    // It marks the folder as unfinished, and as this sweep's.
    if (const CheckpointFile mark{top ? top->checkpoint() : "", sweep.fingerprint}; top && !mark.read())
      mark.write("sweep");
    std::vector<std::filesystem::path> checkpoints;
    for (SweepPoint& point : sweep.points) {
      Experiment experiment = read_experiment(point.source, request_.command);
      std::optional<ResultFolder> folder;
      open(folder, {top ? top->path() / point.folder : "", true, request_.folder.resume},
           experiment.input_files, experiment.fingerprint);
      point.record(run(std::move(experiment), folder, true));
      if (!top || !folder) continue;
      for (const std::string& name : folder->files()) top->adopt(point.folder + "/" + name);
      checkpoints.push_back(folder->checkpoint());
    }
    if (!top) return sweep.status();
    write_file(top->stage("sweep.csv"), sweep.csv());
    if (!request_.no_report) warn(write_report(sweep.page(), *top));
    const std::filesystem::path summary = top->stage("summary.json");
    write_file(summary, sweep_summary_json(request_.command, sweep.keys, sweep.points,
                                           {fingerprint_text(sweep.fingerprint), top->files()}));
    top->commit();
    for (const std::filesystem::path& checkpoint : checkpoints) std::filesystem::remove(checkpoint);
    conclude(*top, sweep.table().text());
    return sweep.status();
  }

 private:
  void open(std::optional<ResultFolder>& folder, const FolderOptions& options,
            std::vector<std::filesystem::path> inputs, std::size_t fingerprint) const {
    inputs.push_back(request_.file);
    if (cluster_.rank() == 0) folder.emplace(options, std::move(inputs), fingerprint_text(fingerprint));
  }

  Outcome run(Experiment experiment, std::optional<ResultFolder>& folder, bool keep_checkpoint) {
    const double bytes = expected_bytes(experiment);
    if (folder) folder->check_space(bytes);
    Session session(cluster_, progress_, {folder ? folder->checkpoint() : "", experiment.fingerprint},
                    request_.folder.resume);
    Outcome outcome = run_job(
        std::move(experiment),
        [&](const Plan& plan, const std::string& stage) { return session.run(plan, stage); },
        [&](const std::string& note) { warn(note); });
    if (keep_checkpoint) session.keep_finished();
    if (folder) warn(save_outcome(outcome, *folder, !request_.no_report));
    return outcome;
  }

  /// Notes bear on whether the results can be trusted, so --quiet does not hide them.
  void warn(const std::optional<std::string>& note) {
    if (!note || cluster_.rank() > 0 || !said_.insert(*note).second) return;
    progress_.clear();
    fmt::print(stderr, "note: {}\n", *note);
  }

  void conclude(const ResultFolder& folder, const std::string& table) {
    std::filesystem::remove(folder.checkpoint());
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
};

}  // namespace

ExitStatus carry_out(const Request& request, Cluster& cluster) {
  Source source = Source::from_file(request.file);
  source.overrides = request.overrides;
  Commands commands(request, cluster);
  return request.sweeps.empty() ? commands.single(source) : commands.sweep(source);
}

}  // namespace mirrorflow
