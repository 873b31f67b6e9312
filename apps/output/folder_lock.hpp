#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <thread>

namespace mirrorflow {

/// Keeps other runs out of a folder. flock does that on one machine, but shared file systems may lack it or
/// keep it to each node. So there is also a file, which its holder touches every second.
class FolderLock {
 public:
  static constexpr const char* file_name = ".mirrorflow-lock";

  /// Refuses if another run holds it. It may take ten seconds to see that one on another machine has died.
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  /// False if this process stood still for so long that another run took it for dead.
  bool is_held() const;

 private:
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  std::filesystem::path path_;
  File folder_{nullptr, std::fclose};
  File file_{nullptr, std::fclose};
  std::jthread pulse_;
};

}  // namespace mirrorflow
