// What an experiment file can do, from C++. The argument is a folder for the results.

#include <mirrorflow/apps/files.hpp>

using namespace mirrorflow;

int main(int count, char** arguments) {
  const std::filesystem::path out = count > 1 ? arguments[1] : "results/study";
  const Study study{.problem = {.synthetic = {.n = 50, .d = 5}, .geometry = "ball"},
                    .noise = {.sigma = 0.5},
                    .run = {.methods = {"implicit", "cautious"}, .steps = 200},
                    .method = {{.name = "cautious", .kind = "hybrid", .settings = {{"s", "10 + t^1.5"}}}}};

  const Outcome outcome = run(resolve(study, Command::verify));
  for (const auto& [name, verdict] : outcome.verdicts)
    fmt::print("{}: {}\n", name, to_string(verdict.status()));
  save(outcome, {.folder = out / "verified", .force = true});

  Study tuned = read_study(out / "verified/experiment.toml");
  tuned.run.tune = true;
  fmt::print("{}", printed_results(run(load(tuned, Command::compare))));

  const Sweep sweep = run_sweep(study, Command::compare, {"noise.sigma=[0.1, 1]"}, {{out / "sweep", true}});
  fmt::print("{}", sweep.table().text());
}
