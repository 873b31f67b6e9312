#include <mirrorflow/lib/linalg/fixed_blocking.hpp>

#include <Eigen/Core>

#include <array>
#include <mutex>

namespace mirrorflow {

namespace {

std::mutex blocking_mutex;
int blocking_holders = 0;
std::array<std::ptrdiff_t, 3> host_cache_sizes{};

}  // namespace

FixedBlocking::FixedBlocking() {
  const std::scoped_lock lock(blocking_mutex);
  if (blocking_holders++ > 0) return;
  host_cache_sizes = {Eigen::l1CacheSize(), Eigen::l2CacheSize(), Eigen::l3CacheSize()};
  Eigen::setCpuCacheSizes(32L << 10, 512L << 10, 8L << 20);
}

FixedBlocking::~FixedBlocking() {
  const std::scoped_lock lock(blocking_mutex);
  if (--blocking_holders == 0)
    Eigen::setCpuCacheSizes(host_cache_sizes[0], host_cache_sizes[1], host_cache_sizes[2]);
}

}  // namespace mirrorflow
