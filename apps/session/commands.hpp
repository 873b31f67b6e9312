#pragma once

#include <mirrorflow/apps/output/folder.hpp>
#include <mirrorflow/apps/session/cluster.hpp>
#include <mirrorflow/discretize/study/outcome.hpp>

namespace mirrorflow {

/// What the command line asks for.
struct Request {
  Command command = Command::simulate;
  std::filesystem::path file;
  std::vector<std::string> overrides;
  std::vector<std::string> sweeps;
  FolderOptions folder;
  int threads = 0;
  bool no_report = false;
  bool quiet = false;
};

/// Runs it, writes its files and prints its table.
ExitStatus carry_out(const Request& request, Cluster& cluster);

/// The whole program.
int run_command_line(int count, const char* const* arguments, Cluster& cluster);

}  // namespace mirrorflow
