#include <mirrorflow/lib/system/compiled_code.hpp>
#include <mirrorflow/sde/run/pace.hpp>

namespace mirrorflow {

Pace::Pace(const Strider* strider, Index width, double substeps)
    : strider_(strider),
      width_(width),
      substeps_(substeps),
      shortest_slice_(strider == nullptr ? 0 : strider->shortest_slice()) {
  const Compilation wanted = wanted_compilation();
  if (wanted == Compilation::always && strider != nullptr) strider->announce(width, infinity);
  if (wanted != Compilation::automatic) strider_ = nullptr;
}

void Pace::note(Index substeps, double seconds) {
  const double each = seconds / static_cast<double>(substeps);
  const bool has_announced = strider_ == nullptr || seconds_spent_ >= sample_seconds;
  if (substeps == 1) single_step_seconds_ = seconds;
  const double aim =
      std::max(has_announced ? slice_seconds : sample_seconds / 2, shortest_slice_ * single_step_seconds_);
  if (substeps == slice_ || seconds > aim)
    slice_ =
        std::max(Index{1}, static_cast<Index>(std::min(aim / each, 8.0 * static_cast<double>(substeps))));
  if (has_announced) return;
  const double done = substeps_done_ += static_cast<double>(substeps);
  const double before = seconds_spent_.fetch_add(seconds);
  if (before < sample_seconds && before + seconds >= sample_seconds)
    strider_->announce(width_, (before + seconds) / done * (substeps_ - done));
}

}  // namespace mirrorflow
