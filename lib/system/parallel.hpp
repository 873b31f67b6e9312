#pragma once

#include <cstddef>
#include <functional>

namespace mirrorflow {

/// Runs job(0) to job(count - 1) on the worker threads, and passes on an exception.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& job);

/// Runs `work` with this many threads for its parallel loops; 0 means one for each core that the process may
/// use. There are fewer if its limits on memory or tasks leave no room for so many.
void with_threads(int threads, const std::function<void()>& work);

int thread_count();

}  // namespace mirrorflow
