#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace mirrorflow {

/// A progress bar on one line. Short runs show none.
class ProgressBar {
 public:
  using Writer = std::function<void(const std::string&)>;
  /// An empty writer shows nothing.
  explicit ProgressBar(Writer writer) : writer_(std::move(writer)) {}

  void show(const std::string& stage, double fraction);
  /// Before other output.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  Writer writer_;
  Clock::time_point next_ = Clock::now() + std::chrono::milliseconds(400);
  std::string stage_;
  Clock::time_point stage_start_;
  double first_fraction_ = 0;
  std::size_t shown_ = 0;
};

}  // namespace mirrorflow
