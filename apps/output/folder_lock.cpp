#include <mirrorflow/apps/output/folder_lock.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <cstring>
#include <fstream>
#include <mutex>
#include <optional>

namespace mirrorflow {

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto pulse_interval = 1s;
constexpr auto fatal_silence = 10s;
/// Machines' clocks differ, so only an age as great as this is believed without watching the file.
constexpr auto fatal_age = 10min;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string holder_of(const fs::path& lock) {
  std::string host;
  std::ifstream(lock) >> host;
  return host;
}

std::optional<fs::file_time_type> last_pulse(const fs::path& lock) {
  // Opening a file makes NFS ask the server for its date.
  const std::ifstream opened(lock);
  std::error_code gone;
  const fs::file_time_type time = fs::last_write_time(lock, gone);
  return gone ? std::nullopt : std::optional(time);
}

bool has_pulse(const fs::path& lock) {
  const auto first = last_pulse(lock);
  if (!first || fs::file_time_type::clock::now() - *first > fatal_age) return false;
  for (auto waited = 0ms; waited < fatal_silence; waited += 50ms) {
    stop_if_interrupted();
    std::this_thread::sleep_for(50ms);
    if (const auto latest = last_pulse(lock); latest != first) return latest.has_value();
  }
  return false;
}

void keep_touching(const std::stop_token& stop, int descriptor) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  while (!sleeper.wait_for(lock, stop, pulse_interval, [&] { return stop.stop_requested(); }))
    futimens(descriptor, nullptr);
}

}  // namespace

FolderLock::FolderLock(const fs::path& folder) : path_(folder / file_name) {
  const auto refuse_taken = [&] {
    refuse("another run is writing to {}; wait for it, or choose another --out", folder.string());
  };
  folder_.reset(std::fopen(folder.c_str(), "re"));
  if (!folder_) refuse("cannot open the folder {}: {}", folder.string(), std::strerror(errno));
  const bool has_flock = flock(fileno(folder_.get()), LOCK_EX | LOCK_NB) == 0;
  if (!has_flock && errno == EWOULDBLOCK) refuse_taken();
  if (fs::exists(path_)) {
    // A living holder on this machine would have had the flock.
    if (!(has_flock && holder_of(path_) == host_name()) && has_pulse(path_)) refuse_taken();
    fs::remove(path_);
  }
  file_.reset(std::fopen(path_.c_str(), "wxe"));
  if (!file_ && errno == EEXIST) refuse_taken();
  if (!file_) refuse("cannot write to the folder {}: {}", folder.string(), std::strerror(errno));
  // On a full disk the name is lost, which costs the next run only a wait.
  std::fputs(host_name().c_str(), file_.get());
  std::fflush(file_.get());
  pulse_ = std::jthread(keep_touching, fileno(file_.get()));
}

FolderLock::~FolderLock() {
  pulse_ = {};
  const bool held = is_held();
  // NFS would keep an open file under another name.
  file_.reset();
  if (held) unlink(path_.c_str());
}

bool FolderLock::is_held() const {
  struct stat own{};
  struct stat named{};
  return fstat(fileno(file_.get()), &own) == 0 && stat(path_.c_str(), &named) == 0 &&
         own.st_ino == named.st_ino;
}

}  // namespace mirrorflow
