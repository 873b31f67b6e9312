#pragma once

#include <mirrorflow/apps/output/folder_lock.hpp>
#include <mirrorflow/apps/output/inventory.hpp>
#include <mirrorflow/apps/output/staging.hpp>

#include <optional>

namespace mirrorflow {

struct FolderOptions {
  std::optional<std::filesystem::path> path{};  ///< by default a new numbered folder under results/
  bool force = false;
  bool resume = false;
};

/// A folder for one run's results, locked against other runs. Files are made aside and moved in together,
/// so a run that fails leaves what was there. It replaces only files that an earlier run wrote, and that
/// nobody has changed since.
class ResultFolder {
 public:
  /// `inputs` are files that must never be replaced. `fingerprint` tells whose results `resume` may complete.
  ResultFolder(const FolderOptions& options, std::vector<std::filesystem::path> inputs,
               const std::string& fingerprint);
  ResultFolder(const ResultFolder&) = delete;
  ResultFolder& operator=(const ResultFolder&) = delete;
  ~ResultFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path checkpoint() const { return path_ / checkpoint_name; }
  /// For an interrupted run: its checkpoints stay, where a failed run's would give way to the earlier ones.
  void keep_checkpoints() const { staging_.drop_shelved_checkpoints(); }

  /// These refuse before the work what would be refused after it. `part` is a subfolder with results of its
  /// own, or empty.
  void check_space(double bytes) const;
  void expect(const std::string& part, const std::vector<std::string>& names, bool report);

  /// Where to write the file that will be `name`.
  std::filesystem::path stage(const std::string& name);
  /// The folder in which the staged files lie.
  std::filesystem::path staging() const { return staging_.path(); }
  /// Where to make the results of a part: in their place if they replace nothing, else among the staged
  /// files.
  std::filesystem::path place_for(const std::string& part) const;
  /// Counts the committed results of a part among this folder's.
  void adopt(const ResultFolder& part);
  std::vector<std::string> files() const;

  /// Moves the staged files in, and removes those of the earlier results that they do not replace.
  void commit();

 private:
  void check_contents(const FolderOptions& options, const std::string& fingerprint);
  bool is_input(const std::string& name) const;
  void check_replaceable(const std::string& name) const;
  void release() noexcept;

  bool created_ = false;
  std::filesystem::path path_;
  Staging staging_;
  std::optional<FolderLock> lock_;
  std::vector<std::filesystem::path> inputs_;
  Inventory earlier_;
  bool may_replace_ = false;
  std::vector<std::string> staged_;
  std::vector<std::string> adopted_;
};

/// The first line of every resolved experiment.
inline constexpr std::string_view resolved_mark = "# Written by mirrorflow, with every default resolved.\n";

}  // namespace mirrorflow
