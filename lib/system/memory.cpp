#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/limits.hpp>
#include <mirrorflow/lib/system/memory.hpp>

namespace mirrorflow {

void check_memory(double doubles, std::string_view what, std::string_view remedy) {
  const double available = usable_memory();
  const double needed = doubles * sizeof(double);
  if (needed > available / 2)
    refuse("{} needs about {:.3g} GB of memory, and the limit here is {:.3g} GB; {}", what, needed / 1e9,
           available / 2e9, remedy);
}

}  // namespace mirrorflow
