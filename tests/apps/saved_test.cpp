#include "support.hpp"
#include <mirrorflow/apps/experiment/large_matrix.hpp>
#include <mirrorflow/apps/output/save.hpp>
#include <mirrorflow/apps/sweep/sweep.hpp>
#include <mirrorflow/discretize/study/schema.hpp>

#include <random>

namespace mirrorflow::testing {
namespace {

struct Case {
  std::string text;
  Settings changes;
};

const std::vector<Case> cases{
    {"[problem]\nsynthetic={n=12,d=3}\ngeometry='ball'\n[noise]\nsigma=0.3\n[run]\nsteps=12\npaths=4\n"
     "methods=['hybrid','smd','sage','ac-sa','heun']\n[method.asmd]\ns=9\n[method.heun]\nsubsteps=2",
     {"problem.ridge=100", "run.steps=30", "run.dt=0.1", "run.t1=4", "problem.synthetic.d=4", "noise.batch=2",
      "noise.sigma=2", "flow.beta=t", "flow.name=mirror", "problem.geometry=euclidean", "run.save_every=5",
      "problem.standardize=true", "method.asmd.s=20", "flow.mu=0.1", "problem.objective=logistic",
      "run.t0=3"}},
    {"[problem]\nQ=[[2,1],[1,3]]\nx0=[1,1]\n[run]\nt1=3\nsteps=8\ntune=true\nmethods=['sgd','asmd3']\n"
     "[method.sgd]\nstep=0.1",
     {"run.steps=5", "run.dt=0.2", "run.t1=5", "run.tune=false", "problem.Q=[[9,0],[0,1]]",
      "method.sgd.step=0.2", "problem.b=[1,2]", methods({"hybrid"}), "flow.s=7"}},
    {"[problem]\nf='cosh(u - c) + "
     "v^2'\nvariables=['u','v']\nparameters={c=1}\n[run]\nsteps=9\n[claim]\nenergy='gap(x)'",
     {"problem.parameters.c=3", "flow.name=mirror", "claim.rate=1", "method.own.kind=smd", "problem.L=9",
      "run.paths=2"}},
    {"[sde]\nstate=['x']\nx0=[1]\nparameters={r=1}\ndrift=['-r*x']\nobserve={z='x', "
     "a='x^2'}\n[run]\nt1=1\nsteps=10\n"
     "[method.euler-maruyama]\nsubsteps='auto'",
     {"sde.parameters.r=2", "sde.diffusion=[0.1]", "run.t1=2", "run.steps=7", "run.dt=0.3", "run.t0=0.5",
      "run.save_at=[0.75]"}},
    {"[sde]\nstate=['x']\nx0=[1]\ndrift=['-x']\n[run]\nt1=0.1",
     {"run.t1=0.2", "run.steps=7", "sde.drift=['-3*x']"}}};

/// All that a run ends with, or nothing if it is refused.
struct Ending {
  std::vector<std::vector<Matrix>> paths{};
  toml::table saved{};
  std::vector<std::string> notes{};
  bool step_is_given = false;

  bool operator==(const Ending&) const = default;
};

Ending ending_of(const std::string& text, const Settings& settings = {}, Command command = Command::compare) {
  Ending ending;
  refusal_of([&] {
    const Outcome outcome = job(command, text, settings);
    const Experiment& experiment = outcome.experiment;
    ending = {{}, toml::parse(resolved_text(experiment)), experiment.notes, experiment.step_is_given()};
    for (const MethodResults& method : outcome.results.methods) {
      for (Matrix& path : ending.paths.emplace_back(method.kept))
        path = path.array().isNaN().select(infinity, path);
    }
  });
  return ending;
}

std::string saved(const std::string& text) { return resolved_text(job(Command::compare, text).experiment); }

/// The same file with another value on the first line of this key.
std::string edited(std::string text, const std::string& key, const std::string& value) {
  const std::size_t start = text.find("\n" + key + " = ");
  REQUIRE(start < text.find("[saved."));
  return text.replace(start, text.find('\n', start + 1) - start, "\n" + key + " = " + value);
}

}  // namespace

TEST_CASE("a saved experiment under any settings is its original under them") {
  std::mt19937 random(1);
  for (const auto& [text, changes] : cases) {
    const std::string file = saved(text);
    CHECK(saved(file) == file);
    std::size_t accepted = 0;
    for (std::size_t trial = 0; trial < 2 * changes.size(); ++trial) {
      Settings settings{changes[trial / 2]};
      if (trial % 2 == 1) std::ranges::sample(changes, std::back_inserter(settings), 2, random);
      const Command command = random() % 2 == 0 ? Command::simulate : Command::compare;
      INFO(file, listed(settings));
      const Ending expected = ending_of(text, settings, command);
      CHECK(ending_of(file, settings, command) == expected);
      accepted += expected.paths.empty() ? 0 : 1;
    }
    CHECK(accepted > changes.size());
  }
}

TEST_CASE("a value that is edited in a saved experiment counts as given") {
  const std::vector<std::tuple<std::size_t, std::string, std::string>> edits{
      {0, "problem.ridge", "100.0"},  {0, "problem.L", "50.0"}, {0, "run.steps", "40"},
      {0, "run.dt", "0.05"},          {1, "run.dt", "0.25"},    {1, "run.t1", "4"},
      {1, "method.sgd.step", "0.01"}, {3, "run.dt", "0.25"},    {3, "method.euler-maruyama.substeps", "1024"},
      {4, "run.dt", "0.01"}};
  for (const auto& [number, key, value] : edits) {
    INFO(key, " in case ", number);
    const std::string& text = cases[number].text;
    const Ending expected = ending_of(text, {key + "=" + value});
    REQUIRE_FALSE(expected.paths.empty());
    CHECK(ending_of(edited(saved(text), key.substr(key.rfind('.') + 1), value)) == expected);
  }
}

TEST_CASE("without its record a saved experiment keeps its values, and reports the last step") {
  for (const auto& [text, changes] : cases) {
    const std::string file = saved(text);
    CHECK(ending_of(file.substr(0, file.find("[saved."))).paths == ending_of(text).paths);
  }
  const std::string file = saved(cases[0].text);
  const Outcome longer =
      simulate(file.substr(0, file.find("[saved.")), {"run.steps=50", "problem.ridge=0.01"});
  CHECK(longer.results.saves.back().step == 50);
  CHECK(longer.experiment.problem->smoothness() == simulate(file).experiment.problem->smoothness());
  check_mentions(refusal(file + "paths = 3\n"), {"saved.derived.paths", "tables above"});
}

TEST_CASE("a sweep of the step runs with mini-batches, also from a saved experiment") {
  const std::string text =
      "[problem]\nsynthetic={n=12,d=3}\n[noise]\nbatch=2\n[run]\nt1=2\npaths=2\nmethods=['hybrid']";
  for (const std::string& file : {text, saved(text)}) {
    for (const char* values : {"run.dt=[.2,.1]", "run.steps=[10,20]"}) {
      std::vector<Experiment> points;
      for (const SweepPoint& point : Sweep({.text = file}, Command::simulate, {values}).points)
        points.push_back(read_experiment(point.source, Command::simulate));
      for (const Experiment& point : points)
        CHECK(point.model.flow->flow->definition().delta == point.plan.grid.step_size);
      CHECK(points[0].plan.grid.step_size == 2 * points[1].plan.grid.step_size);
      CHECK(points[0].resolved.flow.s);
      CHECK(points[0].resolved.flow.s.spelling() == points[1].resolved.flow.s.spelling());
    }
  }
}

TEST_CASE("a stored record keeps its meaning") {
  const std::string file =
      small_quadratic + "[run]\nsteps = 3\nseed = 0\n[saved.derived]\nrun.seed = '74e5789cbd36f9ae'";
  CHECK(encode(read_experiment({.text = file}, Command::simulate).given)["run"].table().size() == 1);
}

TEST_CASE("mutated settings and records are read or refused") {
  std::mt19937 random(2);
  const auto mutated = [&](std::string text, std::size_t from) {
    constexpr std::string_view letters = "\"'\\[]{}=,. \n01eT-";
    for (auto count = 1 + random() % 3; count > 0 && text.size() > from; --count) {
      const std::size_t place = from + random() % (text.size() - from);
      const std::size_t removed = random() % 9 == 0 ? 9 : random() % 2;
      text.replace(place, removed, random() % 2, letters[random() % letters.size()]);
    }
    return text;
  };
  const std::string file = saved(cases[1].text);
  constexpr int trials = 2000;
  int refused = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const Source source =
        trial % 2 == 0 ? Source{.text = mutated(file, file.find("[saved."))}
                       : Source{.overrides = {mutated(R"(a.b=[.5, True, {c='.5', d="\"1."}, 1.e3])", 0)}};
    refused += refusal_of([&] { source.parse(); }).empty() ? 0 : 1;
  }
  CHECK(refused > trials / 10);
  CHECK(refused < trials - trials / 10);
}

}  // namespace mirrorflow::testing
