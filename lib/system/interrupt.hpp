#pragma once

#include <atomic>
#include <stdexcept>

namespace mirrorflow {

/// Set from any thread, it asks one piece of work to stop.
using StopFlag = std::atomic<bool>;

class Stopped : public std::runtime_error {
 public:
  Stopped() : std::runtime_error("the run was asked to stop") {}
};

/// While it lives, this thread heeds `flag`, which may be null. Work on other threads is not affected.
class StopScope {
 public:
  explicit StopScope(const StopFlag* flag);
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope();

  /// What this thread heeds, to be passed on to those that help it.
  static const StopFlag* current();

 private:
  const StopFlag* outer_;
};

/// For loops that may run for over a tenth of a second outside a run's rounds. It throws Stopped if the
/// program that called the library has asked it to stop.
void stop_if_interrupted();

}  // namespace mirrorflow
