#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace mirrorflow {

struct FolderOptions {
  std::optional<std::filesystem::path> path{};  ///< by default a new numbered folder under results/
  bool force = false;
  bool resume = false;
};

/// A folder for one run's results, locked against other runs. Files are made aside and moved in together,
/// so a run that fails leaves what was there.
class ResultFolder {
 public:
  /// `inputs` are files that must never be replaced. `fingerprint` tells whose results `resume` may complete.
  ResultFolder(const FolderOptions& options, std::vector<std::filesystem::path> inputs,
               const std::string& fingerprint);
  ResultFolder(const ResultFolder&) = delete;
  ResultFolder& operator=(const ResultFolder&) = delete;
  ~ResultFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path checkpoint() const { return path_ / "checkpoint.bin"; }
  void check_space(double bytes) const;

  /// Where to write the file that will be `name`.
  std::filesystem::path stage(const std::string& name);
  /// The folder in which the staged files lie.
  std::filesystem::path staging() const { return path_ / ".partial"; }
  /// Counts a file that is already in place among the results.
  void adopt(const std::string& name) { adopted_.push_back(name); }
  std::vector<std::string> files() const;

  /// Moves the staged files in, and removes those of the earlier results that they do not replace.
  void commit();

 private:
  void lock();
  void check_contents(const FolderOptions& options, const std::string& fingerprint);
  bool is_input(const std::filesystem::path& file) const;
  void check_replaceable(const std::string& name) const;
  void release();

  std::filesystem::path path_;
  std::vector<std::filesystem::path> inputs_;
  std::vector<std::string> earlier_;
  std::vector<std::string> staged_;
  std::vector<std::string> adopted_;
  bool created_ = false;
  int descriptor_ = -1;
};

/// The first line of every resolved experiment.
inline constexpr std::string_view resolved_mark = "# Written by mirrorflow, with every default resolved.\n";

}  // namespace mirrorflow
