#include <mirrorflow/apps/session/commands.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

int main(int count, char** arguments) {
  // MPI lives in a second program, so that a plain run does not spend time loading it.
  if (mirrorflow::started_as_one_of_many()) {
    std::error_code error;
    const std::string sibling = std::filesystem::read_symlink("/proc/self/exe", error).string() + "-mpi";
    execv(sibling.c_str(), arguments);
    fmt::print(stderr, "error: cannot start {}: {}. Install Open MPI (libopenmpi-dev) and build again\n",
               sibling, std::strerror(errno));
    return mirrorflow::bad_input;
  }
  mirrorflow::Cluster alone;
  return mirrorflow::run_command_line(count, arguments, alone);
}
