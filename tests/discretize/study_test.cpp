#include "../support.hpp"
#include <mirrorflow/discretize/study.hpp>

namespace mirrorflow::testing {
namespace {

Study small_study() {
  return {.problem = {.Q = Matrix{{2.0, 1.0}, {1.0, 3.0}}, .b = {1, -1}},
          .noise = {.sigma = {0.3, 0.1}},
          .run = {.methods = {"hybrid"}, .steps = 20, .paths = 8}};
}

std::vector<Matrix> paths_of_study(const Study& study) {
  return run(resolve(study, Command::simulate)).results.methods[0].kept;
}

}  // namespace

TEST_CASE("resolving fills in the defaults, and remembers what was given") {
  Study study = small_study();
  study.run.methods.clear();
  const Experiment experiment = resolve(study, Command::compare);
  CHECK(listed(experiment.resolved.run.methods) == "reference, implicit, hybrid, three-sequence");
  CHECK(experiment.resolved.problem.L.value() == doctest::Approx((5 + std::sqrt(5.0)) / 2));
  CHECK(experiment.resolved.run.dt == experiment.plan.grid.step_size);
  CHECK_FALSE(experiment.given.problem.L);
  CHECK_FALSE(experiment.given.run.dt);
  CHECK(experiment.given.run.steps == 20);
  CHECK(paths_of_study(resolve(small_study(), Command::simulate).resolved) == paths_of_study(small_study()));
}

TEST_CASE("a typed study gets the checks of a file, with the path of the key") {
  const std::vector<std::tuple<void (*)(Study&), std::string, std::string>> faults{
      {[](Study& s) { s.run.dt = -1; }, "run.dt", "run.dt is -1.0; it must be a positive number"},
      {[](Study& s) { s.run.paths = 0; }, "run.paths", "whole number from 1"},
      {[](Study& s) { s.problem.b = {1, not_a_number}; }, "problem.b[2]", "finite"},
      {[](Study& s) { s.problem.b = {1}; }, "problem.b", "needs 2"},
      {[](Study& s) { s.problem.Q = Matrix{{1.0, 2.0}}; }, "problem.Q", "square"},
      {[](Study& s) { s.problem.geometry = "bal"; }, "problem.geometry", "did you mean \"ball\""},
      {[](Study& s) { s.problem.geometry = "ball"; }, "problem.radius", "is missing"},
      {[](Study& s) { s.noise.sigma = {1, "2*z"}; }, "noise.sigma[2]", "column 3"},
      {[](Study& s) { s.run.methods.emplace_back("smb"); }, "run.methods[2]", "did you mean \"smd\""},
      {[](Study& s) { s.method = {{"hybrid"}, {"hybrid"}}; }, "method.hybrid", "twice"},
      {[](Study& s) { s.method_table("hybrid").settings = {{"step", 1}}; }, "method.hybrid.step", "no such"},
      {[](Study& s) { s.method_table("hybrid").settings = {{"energy", 1}}; }, "method.hybrid.energy",
       "member"},
      {[](Study& s) { s.run.increments = "w.csv"; }, "run.increments", "opens no files"}};
  for (const auto& [spoil, key, words] : faults) {
    Study study = small_study();
    spoil(study);
    std::string blamed;
    try {
      resolve(study, Command::simulate);
    } catch (const KeyError& error) {
      blamed = error.key.text();
      check_mentions(error.what(), {key, words});
    }
    CHECK(blamed == key);
  }
}

TEST_CASE("objects take the place of keys") {
  Study keyed = small_study();
  keyed.problem.geometry = "ball";
  keyed.problem.radius = 0.4;
  Study own = small_study();
  own.problem = {.radius = 7,
                 .own_objective = quadratic(*keyed.problem.Q, Vector{{1.0, -1.0}}),
                 .own_geometry = ball(0.4)};
  own.method = {{.name = "hybrid", .own_scheme = hybrid_scheme()}};
  CHECK(paths_of_study(own) == paths_of_study(keyed));
  check_mentions(listed(resolve(own, Command::simulate).notes), {"radius has no effect"});

  const Study brownian{.sde = {.state = {"x"}, .x0 = {1}, .drift = {0}, .diffusion = {2}},
                       .run = {.dt = 1, .steps = 2, .own_increments = Matrix{{0.5}, {0.25}}}};
  CHECK(run(resolve(brownian, Command::simulate)).results.methods[0].last("x").mean == 2.5);
}

TEST_CASE("a table in memory is standardized, and its columns go by name") {
  const auto table = std::make_shared<MemoryTable>(std::vector<std::string>{"y", "a"},
                                                   Matrix{{3.0, 7.0, 7.0, 3.0}, {10.0, 30.0, 30.0, 10.0}});
  const Study study{.problem = {.target = "y", .intercept = true, .standardize = true, .own_data = table}};
  const Experiment experiment = resolve(study, Command::simulate);
  CHECK(mismatch(experiment.problem->in_user_basis(experiment.problem->optimum()), Vector{{2.0, 5.0}}) <
        1e-12);
}

TEST_CASE("a run tunes, and records what it chose") {
  Study study = small_study();
  study.run.methods = {"smd", "heun"};
  study.run.tune = true;
  const Outcome outcome = run(resolve(study, Command::simulate));
  CHECK(outcome.tunings.contains("smd"));
  CHECK(outcome.experiment.given.method.empty());
  CHECK(paths_of_study(outcome.experiment.resolved) == outcome.results.methods[0].kept);
}

}  // namespace mirrorflow::testing
