#include <mirrorflow/apps/session/progress.hpp>

#include <fmt/format.h>

namespace mirrorflow {

void ProgressBar::show(const std::string& stage, double fraction) {
  if (!writer_) return;
  const Clock::time_point now = Clock::now();
  if (stage != stage_) {
    stage_ = stage;
    stage_start_ = now;
    first_fraction_ = fraction;
  }
  if (now < next_) return;
  next_ = now + std::chrono::milliseconds(200);
  const double elapsed = std::chrono::duration<double>(now - stage_start_).count();
  const std::string left =
      elapsed > 1 && fraction > first_fraction_
          ? fmt::format(", {:.0f} s left", elapsed * (1 - fraction) / (fraction - first_fraction_))
          : "";
  const std::string line =
      fmt::format("[{:<16}] {:3.0f}% {:.40}{}", std::string(static_cast<std::size_t>(16 * fraction), '#'),
                  100 * fraction, stage, left);
  shown_ = std::max(shown_, line.size());
  writer_(fmt::format("\r{:<{}}", line, shown_));
}

void ProgressBar::clear() {
  if (shown_ > 0) writer_("\r" + std::string(shown_, ' ') + "\r");
  shown_ = 0;
}

}  // namespace mirrorflow
