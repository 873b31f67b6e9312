#include <mirrorflow/apps/session/cluster.hpp>
#include <mirrorflow/lib/error.hpp>

#include <cstdlib>

namespace mirrorflow {

namespace {

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

struct Launch {
  std::string_view variable;  ///< of the environment, which tells
  long tasks = 1;
};

constexpr const char* slurm_tasks = "SLURM_STEP_NUM_TASKS";

Launch launch() {
  // An MPI launcher may itself run under srun, so its word comes first.
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", slurm_tasks}) {
    if (const char* size = std::getenv(variable)) return {variable, std::strtol(size, nullptr, 10)};
  }
  return {};
}

/// srun without an MPI plug-in starts its tasks, and tells them nothing of one another.
bool is_plain_srun() { return launch().variable == slurm_tasks && !is_set("PMIX_RANK"); }

}  // namespace

bool started_as_one_of_many() { return launch().tasks > 1 && !is_plain_srun(); }

void check_all_joined(const Cluster& cluster) {
  const auto [variable, tasks] = launch();
  // What is typed at the terminal of `srun --pty` runs once.
  if (tasks <= 1 || cluster.size() > 1 || (is_plain_srun() && is_set("SLURM_PTY_PORT"))) return;
  refuse(
      "this is one of {} tasks that cannot reach one another by MPI, so each would do the whole job. Start "
      "it "
      "with the mpirun of the MPI library that mirrorflow was built with{}, or as one task. If the tasks are "
      "meant to run different jobs, start each with `env {}=1 mirrorflow ...`",
      tasks, variable == slurm_tasks ? ", with `srun --mpi=pmix`" : "", variable);
}

}  // namespace mirrorflow
