#include <mirrorflow/lib/system/interrupt.hpp>

#include <utility>

namespace mirrorflow {

namespace {

thread_local const StopFlag* heeded = nullptr;

}  // namespace

StopScope::StopScope(const StopFlag* flag) : outer_(std::exchange(heeded, flag)) {}

StopScope::~StopScope() { heeded = outer_; }

const StopFlag* StopScope::current() { return heeded; }

void stop_if_interrupted() {
  if (heeded != nullptr && heeded->load(std::memory_order_relaxed)) throw Stopped();
}

}  // namespace mirrorflow
