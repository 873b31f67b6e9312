#pragma once

#include <mirrorflow/apps/experiment/source.hpp>
#include <mirrorflow/apps/report/report.hpp>
#include <mirrorflow/discretize/study/outcome.hpp>

namespace mirrorflow {

inline constexpr std::size_t max_sweep_points = 10'000;

struct SweepPoint {
  std::string folder;
  std::vector<std::string> values;  ///< one for each swept key, as TOML
  Source source;

  /// What each method ended with.
  struct Row {
    std::string method;
    std::string quantity;
    Moments end;
    Index failed_paths;
    std::string verdict;
  };
  std::vector<Row> rows{};
  ExitStatus status = done;
  std::vector<std::string> notes{};

  void record(const Outcome& outcome);
};

/// A grid of experiments.
struct Sweep {
  /// Each of `assignments` is `key=[v1, v2, ...]`. Every point is checked before any runs.
  Sweep(const Source& base, Command command, const std::vector<std::string>& assignments);

  Command command;
  std::vector<std::string> keys;
  std::vector<SweepPoint> points;
  std::vector<std::filesystem::path> input_files;
  std::string fingerprint;

  /// The gravest of the points'.
  ExitStatus status() const;
  /// Once all points have run: a note for each key whose value changed no method's last means.
  std::vector<std::string> notes() const;
  std::string csv() const;
  Table table() const;
  Page page() const;

  /// Refuses before the work a folder that its files could not be written to.
  void expect_in(ResultFolder& top, bool report) const;
  /// Writes the files beside the points' folders. Returns why there are no figures, if there are none.
  std::optional<std::string> save(ResultFolder& top, bool report) const;
};

}  // namespace mirrorflow
