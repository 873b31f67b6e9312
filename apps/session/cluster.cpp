#include <mirrorflow/apps/session/cluster.hpp>

#include <cstdlib>

namespace mirrorflow {

bool started_as_one_of_many() {
  const auto several = [](const char* name) {
    const char* size = std::getenv(name);
    return size != nullptr && std::strtol(size, nullptr, 10) > 1;
  };
  return several("OMPI_COMM_WORLD_SIZE") || several("PMI_SIZE") ||
         (std::getenv("PMIX_RANK") != nullptr && several("SLURM_STEP_NUM_TASKS"));
}

}  // namespace mirrorflow
