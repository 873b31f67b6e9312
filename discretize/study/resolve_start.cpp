#include <mirrorflow/discretize/study/resolving.hpp>

namespace mirrorflow {
namespace {

std::vector<Vector> given_blocks(const Field& states, const Method& method, const Problem* problem) {
  std::vector<std::string> names;
  std::vector<Vector> blocks;
  for (const Block& block : method.layout()) {
    const Field given = states[names.emplace_back(block.name)];
    Vector& value = blocks.emplace_back();
    if (!given) continue;
    if (block.variable->components == 0) {
      value = Vector::Constant(1, given.number());
      continue;
    }
    value = given.numbers(block.variable->components, "variable of the problem");
    if (problem != nullptr && problem->basis().size() > 0)
      value = problem->basis().transpose().lazyProduct(value).eval();
  }
  states.allow(names);
  const MirrorFlow* flow = method.sde().as_flow();
  if (flow != nullptr && blocks[0].size() > 0 &&
      flow->geometry().distance_outside(as_tile(blocks[0]))[0] > 1e-9 * blocks[0].norm())
    states[names[0]].fail("it lies outside the problem's set");
  return blocks;
}

Vector given_noise(const Field& noise, const Experiment& experiment, const Method& method) {
  if (!noise) return {};
  const auto [kind, drivers] = method.sde().noise();
  if (kind == NoiseKind::none || kind == NoiseKind::sampled || method.integrator() != nullptr)
    noise.fail("it is for a discrete method with Gaussian noise");
  return experiment.turned_increments(noise.numbers(drivers, "Brownian motion").transpose(), true)
      .transpose();
}

}  // namespace

TimeGrid resolve_start(Resolving& work) {
  Experiment& experiment = work.experiment;
  TimeGrid grid = experiment.model.grid;
  const Field start = work.given("claim")["start"];
  if (!start) return grid;
  if (experiment.command != Command::verify) {
    work.note_idle(start, "only verify reads it");
    return grid;
  }
  if (work.study.run.tune == true) start.fail("tuning runs from x0; leave out run.tune");
  const double step = work.study.claim.start.step.value_or(0);
  for (const MethodChoice& choice : experiment.methods) {
    const auto method = make_method(choice.spec, experiment.model);
    if (!can_be_placed(*method, grid.start))
      start.fail(choice.spec.name + " keeps a state of its own, so it can begin only at x0");
    if (method->integrator() == nullptr && start["step"]) start["step"].integer(0, max_steps);
    experiment.claims.beginnings[choice.spec.name] = {
        step, given_blocks(start["state"], *method, experiment.problem.get()),
        given_noise(start["noise"], experiment, *method)};
  }
  return start["step"].blame(
      [&] { return TimeGrid::of_steps(grid.start + step * grid.step_size, grid.step_size, grid.steps); });
}

}  // namespace mirrorflow
