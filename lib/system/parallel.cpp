#include <mirrorflow/lib/system/interrupt.hpp>
#include <mirrorflow/lib/system/limits.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

namespace mirrorflow {

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& job) {
  const auto stoppable = [&job, flag = StopScope::current()](std::size_t number) {
    const StopScope scope(flag);
    stop_if_interrupted();
    job(number);
  };
  if (count == 1) return stoppable(0);
  // A thread that waits here must not take up an outer loop's job, which could last much longer.
  tbb::this_task_arena::isolate(
      [&] { tbb::parallel_for(std::size_t{0}, count, stoppable, tbb::simple_partitioner()); });
}

void with_threads(int threads, const std::function<void()>& work) {
  const bool by_default = threads == 0;
  threads = usable_threads(threads, thread_count());
  if (by_default && threads == thread_count()) return work();
  const tbb::global_control allowed(tbb::global_control::max_allowed_parallelism, threads);
  tbb::task_arena(threads).execute(work);
}

int thread_count() { return tbb::this_task_arena::max_concurrency(); }

}  // namespace mirrorflow
