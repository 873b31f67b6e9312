#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace mirrorflow {

inline constexpr const char* checkpoint_name = "checkpoint.bin";
/// The first word of every checkpoint.
inline constexpr std::string_view checkpoint_mark = "mirrorflow-checkpoint";

bool is_checkpoint(const std::filesystem::path& file);

/// The names of a folder's checkpoint and, if it is a sweep's, of those of its points.
std::vector<std::string> checkpoints_in(const std::filesystem::path& folder);

/// The hidden part of a results folder, where new files wait until all are written, and where old checkpoints
/// wait until they are. All its state is on the disk, so the next run can tidy up after one that was killed.
class Staging {
 public:
  static constexpr const char* name = ".mirrorflow-partial";

  explicit Staging(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path path() const { return folder_ / name; }

  /// Completes or undoes what a killed run left, and makes the place empty.
  void open() const;
  /// For a run that starts afresh. close() brings them back, unless they have been dropped.
  void shelve_checkpoints() const;
  void drop_shelved_checkpoints() const;
  /// Removes the folder's files `stale`, and moves in the files `fresh` in their order.
  void move_in(const std::vector<std::string>& stale, const std::vector<std::string>& fresh) const;
  void close() const;

 private:
  std::filesystem::path journal() const { return path() / "journal"; }
  std::filesystem::path shelf() const { return path() / "shelf"; }
  void follow_journal() const;
  void remove_with_empty_folders(const std::filesystem::path& file) const;

  std::filesystem::path folder_;
};

/// True if it was not there. Refuses where it cannot be made.
bool make_folder(const std::filesystem::path& path);

}  // namespace mirrorflow
