#pragma once

#include <mirrorflow/lib/system/interrupt.hpp>

#include <nanobind/nanobind.h>

#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace mirrorflow {

/// Joins the thread that works on a run to the Python thread that waits for it. The worker never needs
/// Python's lock to be heard or stopped, so it can be left behind within a long library call.
class Channel {
 public:
  enum Kind : std::uint8_t { progress, note };

  /// For the worker: runs `task` without Python's lock, until it ends or is stopped.
  void work(const std::function<void()>& task);
  void post(Kind kind, std::string text);

  /// For the one who waits: pairs of whether it is a note, and its text.
  nanobind::list take_messages();
  void stop() { stop_ = true; }
  /// Keeps the worker from ever returning to Python; false if it is too late. A thread that asks for the lock
  /// while the interpreter ends is unwound by force, which would abort the process.
  bool close() { return !gate_.test_and_set(); }

 private:
  StopFlag stop_ = false;
  std::atomic_flag gate_;
  std::mutex mutex_;
  std::vector<std::pair<Kind, std::string>> messages_;
};

/// Users' files need not be valid UTF-8.
nanobind::object to_python(std::string_view text);

void bind_channel(nanobind::module_& module);

}  // namespace mirrorflow
