#include <mirrorflow/lib/system/limits.hpp>

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>

namespace mirrorflow {

namespace {

namespace fs = std::filesystem;

constexpr double unlimited = std::numeric_limits<double>::infinity();

/// "max", -1 and a missing file all mean that there is no limit.
double next_limit(std::istream& file) {
  double value = 0;
  return file >> value && value > 0 ? value : unlimited;
}

double limit_in(const fs::path& path) {
  std::ifstream file(path);
  return next_limit(file);
}

/// `controller` is empty in version 2, where one folder has them all.
void tighten(CgroupLimits& limits, const fs::path& group, const std::string& controller) {
  const auto lower = [](double& limit, double value) {
    if (value > 0) limit = std::min(limit, value);
  };
  if (controller.empty()) {
    lower(limits.bytes, limit_in(group / "memory.max"));
    std::ifstream cpu(group / "cpu.max");
    const double quota = next_limit(cpu);
    lower(limits.cores, quota / next_limit(cpu));
  }
  if (controller == "memory") lower(limits.bytes, limit_in(group / "memory.limit_in_bytes"));
  if (controller == "cpu")
    lower(limits.cores, limit_in(group / "cpu.cfs_quota_us") / limit_in(group / "cpu.cfs_period_us"));
  if (controller.empty() || controller == "pids") lower(limits.tasks, limit_in(group / "pids.max"));
}

double soft_limit(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY
             ? static_cast<double>(limit.rlim_cur)
             : unlimited;
}

double bytes_of(double pages) { return pages * static_cast<double>(sysconf(_SC_PAGESIZE)); }

/// A thread that cannot be started ends the process. Each reserves a stack and, in glibc, a heap of its own.
double threads_that_fit() {
  constexpr double stack = 8 << 20;
  constexpr double heap = 64 << 20;
  // Half of the memory is the data's, and the rest is not all free.
  constexpr double share = 1.0 / 3;
  double addresses = soft_limit(RLIMIT_AS);
  if (addresses < unlimited) {
    double pages_in_use = 0;
    std::ifstream("/proc/self/statm") >> pages_in_use;
    addresses -= bytes_of(pages_in_use);
  }
  return 1 + share * std::min(addresses / (stack + heap), soft_limit(RLIMIT_DATA) / stack);
}

}  // namespace

CgroupLimits read_cgroup_limits(const fs::path& membership, const fs::path& mounts) {
  CgroupLimits limits;
  std::ifstream lines(membership);
  std::string number;
  std::string controllers;
  std::string own;
  while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, own)) {
    for (const std::string controller : {"", "memory", "cpu", "pids"}) {
      if (!("," + controllers + ",").contains("," + controller + ",")) continue;
      // In a container the path may be the host's, and then only the top folder is there.
      for (fs::path group = fs::path(own).relative_path();; group = group.parent_path()) {
        tighten(limits, mounts / controller / group, controller);
        if (group.empty()) break;
      }
    }
  }
  return limits;
}

const CgroupLimits& own_cgroup_limits() {
  static const CgroupLimits limits = read_cgroup_limits("/proc/self/cgroup", "/sys/fs/cgroup");
  return limits;
}

double usable_memory(const CgroupLimits& cgroup) {
  return std::min({bytes_of(static_cast<double>(sysconf(_SC_PHYS_PAGES))), cgroup.bytes,
                   soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA)});
}

int usable_threads(int asked, int cores, const CgroupLimits& cgroup) {
  const double wanted = asked > 0 ? asked : std::min<double>(cores, std::ceil(cgroup.cores));
  // Other processes count toward these limits too.
  const double tasks = std::min(cgroup.tasks, soft_limit(RLIMIT_NPROC)) / 2;
  return static_cast<int>(std::max(1.0, std::min({wanted, tasks, threads_that_fit()})));
}

}  // namespace mirrorflow
