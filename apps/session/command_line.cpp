#include <mirrorflow/apps/output/version.hpp>
#include <mirrorflow/apps/session/commands.hpp>
#include <mirrorflow/apps/session/examples.hpp>
#include <mirrorflow/apps/session/session.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <CLI/CLI.hpp>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <csignal>

namespace mirrorflow {

namespace {

constexpr std::array descriptions{
    "Trajectories and their statistics", "Methods on the same noise, with their distance from the SDE",
    "The energy ledger, and a verdict for each method", "Strong and weak order, and error against cost",
    "A claim decided for every function of a class, with the worst case and a rate"};

void add_run_command(CLI::App& app, Command command, Request& request) {
  const auto index = static_cast<std::size_t>(command);
  CLI::App* run =
      app.add_subcommand(command_names[index], descriptions[index])->callback([&request, command] {
        request.command = command;
      });
  run->add_option_function<std::string>(
         "FILE", [&](const std::string& path) { request.file = path; },
         "The experiment, in TOML; `mirrorflow example` has some")
      ->required();
  run->add_option_function<std::string>(
         "--out", [&](const std::string& path) { request.folder.path = path; },
         "The results folder; by default a new one under results/")
      ->type_name("DIR");
  run->add_option("--set", request.overrides, "Change a setting, as in run.paths=1000; repeatable")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  run->add_option("--sweep", request.sweeps,
                  "Run each value, as in 'run.dt=[0.1,0.05]'; repeat it for a grid")
      ->type_name("KEY=[...]")
      ->allow_extra_args(false);
  run->add_option("--threads", request.threads, "By default one for each core; the results are the same")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
  run->add_flag("--no-report", request.no_report, "Write no page and no figures");
  run->add_flag("--quiet", request.quiet, "Print no table and no progress");
  run->add_flag("--force", request.folder.force, "Replace the results in the folder; other files stay");
  run->add_flag("--resume", request.folder.resume, "Continue from the folder's checkpoint");
}

void print_example(const std::string& name) {
  if (!name.empty()) return fmt::print("{}", example_text(name));
  for (const Example& example : examples()) fmt::print("{:<24}{}\n", example.name, example.summary());
}

int run_guarded(const std::function<int()>& work, Cluster& cluster) {
  const auto failed = [&](std::string_view message) {
    fmt::print(stderr, "error: {}\n", message);
    cluster.abort(bad_input);
    return bad_input;
  };
  try {
    const int status = work();
    return std::fflush(stdout) == 0 ? status : failed("cannot write to standard output");
  } catch (const Interrupted& interruption) {
    if (cluster.rank() == 0)
      fmt::print(stderr, "interrupted; run the same command with --resume to continue\n");
    return 128 + interruption.signal;
  } catch (const std::bad_alloc&) {
    return failed("out of memory; use a smaller problem, or save fewer times and paths");
  } catch (const std::exception& error) {
    return failed(error.what());
  }
}

/// What only a program may do to its process, and a library may not.
void set_up_process() {
  // A file size limit should be an error message like a full disk, not a sudden end.
  std::signal(SIGXFSZ, SIG_IGN);
#ifdef __GLIBC__
  // Setting up a dense problem frees and takes many matrices of one size, and fresh pages are slow to get.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
#endif
}

int run_request(const Request& request, Cluster& cluster) {
  check_all_joined(cluster);
  int status = done;
  with_threads(request.threads > 0 ? request.threads : cluster.threads(), [&] {
    if (thread_count() < request.threads && cluster.rank() == 0) {
      fmt::print(
          stderr,
          "note: the limits on this process's memory or tasks leave room for {} of the {} threads. The "
          "results are the same\n",
          thread_count(), request.threads);
    }
    status = carry_out(request, cluster);
  });
  return status;
}

}  // namespace

int run_command_line(int count, const char* const* arguments, Cluster& cluster) {
  set_up_process();
  CLI::App app(
      "Simulate accelerated mirror descent SDEs, compare their discretizations and verify Lyapunov decay.",
      "mirrorflow");
  app.set_version_flag("--version", std::string("mirrorflow ") + version());
  app.require_subcommand(1);
  app.footer(
      "Exit status: 0 done, 1 a verdict is violated or refuted, 2 bad input, 3 one is inconclusive or "
      "undecided, 4 paths "
      "failed.");
  Request request;
  for (const Command command :
       {Command::simulate, Command::compare, Command::verify, Command::order, Command::prove})
    add_run_command(app, command, request);
  std::string example_name;
  CLI::App* example = app.add_subcommand("example", "List the built-in experiment files, or print one");
  example->add_option("NAME", example_name);
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return cluster.rank() == 0 ? app.exit(error) : 0;
    std::vector<std::string> commands = command_names;
    commands.emplace_back("example");
    const bool misspelt = count > 1 && app.get_subcommands().empty() && arguments[1][0] != '-';
    fmt::print(stderr, "error: {}\n{}",
               misspelt ? fmt::format("there is no command \"{}\"; {}", arguments[1],
                                      suggestion(arguments[1], commands))
                        : error.what(),
               count == 1 ? app.help()
                          : "Run `mirrorflow --help` or `mirrorflow COMMAND --help` for the options.\n");
    return bad_input;
  }
  return run_guarded(
      [&] {
        if (!example->parsed()) return run_request(request, cluster);
        if (cluster.rank() == 0) print_example(example_name);
        return int{done};
      },
      cluster);
}

}  // namespace mirrorflow
