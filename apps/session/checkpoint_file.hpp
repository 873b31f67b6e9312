#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace mirrorflow {

/// A checkpoint on disk: a line that says whose it is, and its bytes.
struct CheckpointFile {
  std::filesystem::path path;
  std::filesystem::path scratch;  ///< a folder on the same file system
  std::string fingerprint;

  /// Replaces the last one whole, or not at all.
  void write(const std::string& bytes) const;
  /// Nothing if there is none. Refuses one that is damaged, or of another experiment, other data or another
  /// build.
  std::optional<std::string> read() const;
};

/// Renames the checkpoints in a folder that an older release wrote, whose bytes this one cannot read.
/// Returns a note that says so, if there were any.
std::optional<std::string> set_older_checkpoints_aside(const std::filesystem::path& folder);

}  // namespace mirrorflow
