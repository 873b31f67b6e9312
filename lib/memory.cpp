#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/memory.hpp>

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace mirrorflow {

void check_memory(double doubles, std::string_view what, std::string_view remedy) {
  double available =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0)
    available = std::min(available, static_cast<double>(limit.rlim_cur));
  const double needed = doubles * sizeof(double);
  if (needed > available / 2)
    refuse("{} needs about {:.3g} GB of memory, and the limit here is {:.3g} GB; {}", what, needed / 1e9,
           available / 2e9, remedy);
}

}  // namespace mirrorflow
