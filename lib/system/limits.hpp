#pragma once

// What a container, a batch system or ulimit allows this process. No limit is an infinite one.

#include <filesystem>
#include <limits>

namespace mirrorflow {

struct CgroupLimits {
  double bytes = std::numeric_limits<double>::infinity();
  double cores = std::numeric_limits<double>::infinity();
  double tasks = std::numeric_limits<double>::infinity();
};

/// The tightest limits of the cgroups, of either version, that `membership` lists and of those above them.
CgroupLimits read_cgroup_limits(const std::filesystem::path& membership, const std::filesystem::path& mounts);

/// Those of this process, read once.
const CgroupLimits& own_cgroup_limits();

/// The bytes of memory that the process may use.
double usable_memory(const CgroupLimits& cgroup = own_cgroup_limits());

/// How many of the threads asked for can be started. With 0, one for each of `cores` that may be used.
int usable_threads(int asked, int cores, const CgroupLimits& cgroup = own_cgroup_limits());

}  // namespace mirrorflow
