#include <mirrorflow/discretize/study/counter_example.hpp>

#include <fmt/format.h>

namespace mirrorflow {
namespace {

const CounterExample* counter_example_of(const Outcome& outcome, std::size_t method) {
  const auto found = outcome.verdicts.find(outcome.experiment.methods[method].spec.name);
  return found == outcome.verdicts.end() || !found->second.counter_example ? nullptr
                                                                           : &*found->second.counter_example;
}

StartTable start_at(const CounterExample& example, const Experiment& experiment, const StateLayout& layout) {
  StartTable start{.step = example.step};
  KeyValue::Table states;
  for (std::size_t b = 0; b < layout.size(); ++b) {
    if (example.blocks[b].size() == 0 || !example.blocks[b].allFinite()) continue;
    const bool is_vector = layout[b].variable->components > 0;
    const Vector value = is_vector && experiment.problem
                             ? experiment.problem->in_user_basis(example.blocks[b])
                             : example.blocks[b];
    states.emplace_back(layout[b].name, is_vector ? KeyValue::of(KeyValue::List(value.begin(), value.end()))
                                                  : KeyValue(value[0]));
  }
  start.state = KeyValue::of(std::move(states));
  if (example.noise.size() > 0)
    start.noise.assign_range(
        Vector(experiment.turned_increments(example.noise.transpose(), false).transpose()));
  return start;
}

}  // namespace

std::optional<std::string> counter_example_file(const Outcome& outcome, std::size_t method) {
  if (counter_example_of(outcome, method) == nullptr) return std::nullopt;
  int number = 1;
  for (std::size_t earlier = 0; earlier < method; ++earlier)
    number += counter_example_of(outcome, earlier) != nullptr ? 1 : 0;
  return number == 1 ? "counter-example.toml" : fmt::format("counter-example-{}.toml", number);
}

Study counter_example_study(const Outcome& outcome, std::size_t method) {
  const Experiment& experiment = outcome.experiment;
  const MethodSpec& spec = experiment.methods[method].spec;
  const CounterExample& example = *counter_example_of(outcome, method);
  // With every default as it was found, since another x0 or length would move them.
  Study study = experiment.resolved;
  study.claim.exponent.reset();
  study.claim.start = {};
  study.run = {.methods = {spec.name},
               .t0 = experiment.model.grid.start,
               .dt = experiment.model.grid.step_size,
               .steps = example.follows_from_x0 ? std::llround(example.step) + 1 : 1,
               .seed = study.run.seed};
  // A plain step from a distant state may overflow, but the claim is tested before it.
  if (is_integrator(spec.kind)) study.method_table(spec.name).substeps = 1;
  if (const auto& problem = experiment.problem; example.x0) {
    study.problem.x0.assign_range(problem->in_user_basis(*example.x0));
    if (problem->has_smoothness()) study.problem.L = problem->smoothness();
    if (problem->is_solved() && !problem->is_certified())
      study.problem.optimum.assign_range(problem->in_user_basis(problem->optimum()));
  }
  if (!example.follows_from_x0)
    study.claim.start = start_at(example, experiment, make_method(spec, experiment.model)->layout());
  return study;
}

}  // namespace mirrorflow
