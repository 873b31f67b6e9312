#include <mirrorflow/apps/session/commands.hpp>

#include <fmt/core.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <cstring>

int main(int count, char** arguments) {
#ifdef __GLIBC__
  // Setting up a dense problem frees and takes many matrices of one size, and fresh pages are slow to get.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
#endif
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
