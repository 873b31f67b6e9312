#include <mirrorflow/apps/data/delimited.hpp>
#include <mirrorflow/apps/experiment/readers.hpp>

#include <fmt/format.h>

#include <bit>

namespace mirrorflow {

namespace {

constexpr Index default_saves = 200;

SavePoints read_saves(const Section& run, const Experiment& experiment) {
  const Model& model = experiment.model;
  run.allow_one_of({"save_at", "save_steps", "save_every"});
  if (const Field times = run["save_at"]) {
    const Vector values = times.numbers();
    return times.blame([&] { return saves_at_times(model.grid, {values.begin(), values.end()}); });
  }
  if (const Field every = run["save_every"]) {
    const Index stride = every.integer(1);
    return every.blame([&] { return saves_every(model.grid, stride); });
  }
  std::vector<Index> steps;
  if (run["save_steps"]) {
    for (const Field& step : run["save_steps"].list()) steps.push_back(step.integer(0, model.grid.steps));
    return saves_at_steps(model.grid, steps);
  }
  const bool logarithmic = model.grid.start > 0 && experiment.problem;
  SavePoints saves = spaced_saves(model.grid, default_saves, logarithmic);
  for (const SavePoint& save : saves) steps.push_back(save.step);
  run.set("save_steps", to_array(steps));
  return saves;
}

std::optional<Matrix> read_increments(const Reading& reading, const Section& run) {
  Experiment& experiment = reading.experiment;
  std::optional<Matrix> increments = experiment.supplied.increments;
  if (increments) {
    run.set("increments", "increments.csv");
  } else if (run["increments"]) {
    const std::filesystem::path path = reading.locate(run["increments"]);
    increments =
        run["increments"].blame([&] { return read_numbers(experiment.read_input(path), path.string()); });
  } else {
    return std::nullopt;
  }
  const NoiseStructure noise = experiment.model.sde->noise();
  if (noise.kind == NoiseKind::none || noise.kind == NoiseKind::sampled)
    run["increments"].fail("this experiment has no Brownian motion for them to drive");
  if (increments->rows() != experiment.model.grid.steps || increments->cols() != noise.drivers ||
      !increments->allFinite()) {
    run["increments"].fail(
        fmt::format("it has {} rows of {} numbers; the run needs {} rows (one a step) of {} finite numbers "
                    "(one for each Brownian motion)",
                    increments->rows(), increments->cols(), experiment.model.grid.steps, noise.drivers));
  }
  return experiment.turned_increments(*increments, true);
}

/// An [sde] that starts at numbers may be going on from where another run ended, so each t0 has its own
/// noise.
std::uint64_t read_seed(const Reading& reading) {
  const Experiment& experiment = reading.experiment;
  const std::uint64_t seed = Section(reading.root["run"]).with_default("seed", 0).integer(0);
  const double t0 = experiment.model.grid.start;
  if (experiment.model.flow || t0 == 0) return seed;
  if (experiment.problem && !experiment.supplied.sde &&
      std::ranges::none_of(Section(reading.root["sde"])["x0"].list(), &Field::is_list))
    return seed;
  // Any odd factor maps different times to different words; this one sets them far from small seeds.
  return seed ^ (std::bit_cast<std::uint64_t>(t0) * 0x9e3779b97f4a7c15);
}

/// Eight, unless that would write gigabytes that nobody asked for.
Index default_kept_paths(Experiment& experiment) {
  constexpr Index usual = 8;
  constexpr std::size_t most_numbers = 50'000'000;
  const std::size_t a_path = 3 * experiment.plan.saves.size() * experiment.methods.size() *
                             experiment.model.sde->initial_state().size() / 2;
  const Index kept = std::min<Index>(usual, most_numbers / std::max<std::size_t>(a_path, 1));
  if (kept < std::min(usual, experiment.plan.paths))
    experiment.notes.push_back(
        fmt::format("whole paths are large here, so {} are kept; set run.keep_paths for more", kept));
  return kept;
}

void read_report(const Section& report, Experiment& experiment) {
  for (const Field& gap : report["target_gaps"] ? report["target_gaps"].list() : std::vector<Field>{})
    experiment.target_gaps.push_back(gap.positive());
  if (const Field coordinates = report["coordinates"]) {
    const Index size =
        experiment.problem ? experiment.problem->dimension() : experiment.model.sde->initial_state().size();
    for (const Field& number : coordinates.list(2, "axis"))
      experiment.coordinates.push_back(number.integer(1, size) - 1);
    if (experiment.coordinates[0] == experiment.coordinates[1]) coordinates.fail("the two must differ");
  }
}

}  // namespace

void read_run(const Reading& reading) {
  Experiment& experiment = reading.experiment;
  const Section run = reading.root["run"];
  const NoiseKind noise = experiment.model.sde->noise().kind;
  Plan& plan = experiment.plan;
  plan.grid = experiment.model.grid;
  plan.saves = read_saves(run, experiment);
  // Its saved steps may be the defaults of a shorter run.
  if (reading.is_saved && plan.saves.back().step < plan.grid.steps)
    plan.saves.push_back({plan.grid.steps, plan.grid.end});
  plan.increments = read_increments(reading, run);
  plan.paths =
      run.with_default("paths", noise == NoiseKind::none || plan.increments ? 1 : 256).integer(1, max_paths);
  if (plan.increments && plan.paths != 1)
    run["paths"].fail("the increments are those of one path, so it must be 1");
  plan.seed = read_seed(reading);
  plan.keep_paths =
      run.with_default("keep_paths", run["keep_paths"] ? 0 : default_kept_paths(experiment)).integer(0);
  experiment.keep_increments = run["keep_increments"] && run["keep_increments"].boolean();
  if (experiment.keep_increments && (noise == NoiseKind::none || noise == NoiseKind::sampled))
    run["keep_increments"].fail("this experiment has no Brownian motion");
  experiment.tune = run["tune"] && run["tune"].boolean();
  if (experiment.tune && !experiment.model.flow)
    run["tune"].fail("tuning is for the schemes and baselines of a flow");
  if (run["levels"] || experiment.command == Command::order)
    experiment.order.levels = static_cast<int>(run.with_default("levels", 5).integer(2, 14));
  read_report(reading.root["report"], experiment);
}

}  // namespace mirrorflow
