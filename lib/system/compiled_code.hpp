#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace mirrorflow {

/// What MIRRORFLOW_COMPILE asks for. With `always` a run waits for the compiler, and is refused if that
/// fails.
enum class Compilation : std::uint8_t { automatic, never, always };
Compilation wanted_compilation();

/// Generated C++ on its way through the system's compiler and the user's cache. Any thread may use it.
class CompiledCode {
 public:
  /// There is one for each text, and it lasts as long as the process.
  static CompiledCode& of(const std::string& source, const std::vector<std::string>& flags);

  /// Says that this many seconds of work could use it. It is taken from the cache if it is there. Otherwise
  /// a compiler starts in the background, once enough work has been announced to repay that.
  void announce(double seconds);
  /// Null until it has been loaded.
  void* symbol(const char* name);

 private:
  enum class Progress : std::uint8_t { none, in_spare_time, urgent };

  CompiledCode(std::string source, std::vector<std::string> command);
  bool load();
  void start_compiler(Progress urgency);
  void look_after_compilers(bool wait);

  std::string source_;
  std::vector<std::string> command_;
  std::filesystem::path library_;  // empty without a private folder
  double announced_ = 0;
  Progress progress_ = Progress::none;
  std::vector<int> compilers_;  // the processes that have not ended
  void* handle_ = nullptr;
};

}  // namespace mirrorflow
