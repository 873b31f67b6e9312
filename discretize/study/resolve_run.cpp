#include <mirrorflow/discretize/study/resolving.hpp>

#include <fmt/format.h>

#include <bit>

namespace mirrorflow {

namespace {

constexpr Index default_saves = 200;

SavePoints saves_of(Resolving& work) {
  const TimeGrid& grid = work.experiment.plan.grid;
  RunTable& run = work.study.run;
  work.allow_one_of("run", {"save_at", "save_steps", "save_every"});
  if (!run.save_at.empty())
    return KeyPath("run.save_at").blame([&] { return saves_at_times(grid, run.save_at); });
  if (run.save_every)
    return KeyPath("run.save_every").blame([&] { return saves_every(grid, *run.save_every); });
  if (!run.save_steps.empty()) {
    for (const Field& step : work.given("run.save_steps").list()) step.integer(0, grid.steps);
    return saves_at_steps(grid, run.save_steps);
  }
  const bool logarithmic = grid.start > 0 && work.experiment.problem;
  SavePoints saves = spaced_saves(grid, default_saves, logarithmic);
  for (const SavePoint& save : saves) run.save_steps.push_back(save.step);
  return saves;
}

std::optional<Matrix> increments_of(const Resolving& work) {
  const Experiment& experiment = work.experiment;
  const RunTable& run = work.study.run;
  if (!run.increments && !run.own_increments) return std::nullopt;
  const KeyPath key = "run.increments";
  Matrix increments = run.own_increments
                          ? *run.own_increments
                          : key.blame([&] { return work.reader(key).read_increments(*run.increments); });
  const NoiseStructure noise = experiment.model.sde->noise();
  if (noise.kind == NoiseKind::none || noise.kind == NoiseKind::sampled)
    key.fail("this experiment has no Brownian motion for them to drive");
  if (increments.rows() != experiment.model.grid.steps || increments.cols() != noise.drivers ||
      !increments.allFinite()) {
    key.fail(
        fmt::format("it has {} rows of {} numbers; the run needs {} rows (one a step) of {} finite numbers "
                    "(one for each Brownian motion)",
                    increments.rows(), increments.cols(), experiment.model.grid.steps, noise.drivers));
  }
  return experiment.turned_increments(std::move(increments), true);
}

/// An [sde] that starts at numbers may be going on from where another run ended, so each t0 has its own
/// noise.
std::uint64_t seed_of(Resolving& work) {
  const Experiment& experiment = work.experiment;
  const SdeTable& sde = work.study.sde;
  const std::uint64_t seed = or_default(work.study.run.seed, 0);
  const double t0 = experiment.model.grid.start;
  if (experiment.model.flow || t0 == 0) return seed;
  if (experiment.problem && !sde.own_sde &&
      std::ranges::none_of(Field(sde.x0, "sde.x0").list(), &Field::is_list))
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

Leeway leeway_of(Resolving& work) {
  const Experiment& experiment = work.experiment;
  const RunTable& given = experiment.given.run;
  const bool is_noisy = experiment.model.sde->noise().kind != NoiseKind::none;
  return {.may_lengthen = !given.t1 && !given.steps && !experiment.plan.increments,
          .may_add_paths = !given.paths && is_noisy && !experiment.plan.increments,
          .work = or_default(work.study.run.budget, Leeway{}.work / work_of_a_second) * work_of_a_second};
}

void check_coordinates(const Resolving& work) {
  const Field coordinates = work.given("report.coordinates");
  if (!coordinates) return;
  const Experiment& experiment = work.experiment;
  const Index size =
      experiment.problem ? experiment.problem->dimension() : experiment.model.sde->initial_state().size();
  const std::vector<Field> axes = coordinates.list(2, "axis");
  const Index first = axes[0].integer(1, size);
  if (first == axes[1].integer(1, size)) coordinates.fail("the two must differ");
}

}  // namespace

void resolve_run(Resolving& work) {
  Experiment& experiment = work.experiment;
  RunTable& run = work.study.run;
  const NoiseKind noise = experiment.model.sde->noise().kind;
  Plan& plan = experiment.plan;
  plan.grid = resolve_start(work);
  plan.saves = saves_of(work);
  // Its saved steps may be the defaults of a shorter run.
  if (work.study.origin.is_saved && plan.saves.back().step < plan.grid.steps)
    plan.saves.push_back({plan.grid.steps, plan.grid.end});
  plan.increments = increments_of(work);
  plan.paths = or_default(run.paths, noise == NoiseKind::none || plan.increments ? 1 : 256);
  if (plan.increments && plan.paths != 1)
    KeyPath("run.paths").fail("the increments are those of one path, so it must be 1");
  plan.seed = seed_of(work);
  if (!run.keep_paths) run.keep_paths = default_kept_paths(experiment);
  plan.keep_paths = *run.keep_paths;
  if (run.keep_increments == true && (noise == NoiseKind::none || noise == NoiseKind::sampled))
    KeyPath("run.keep_increments").fail("this experiment has no Brownian motion");
  if (run.tune == true && !experiment.model.flow)
    KeyPath("run.tune").fail("tuning is for the schemes and baselines of a flow");
  if (experiment.command == Command::order)
    experiment.order.levels = static_cast<int>(or_default(run.levels, experiment.order.levels));
  if (experiment.command == Command::order || experiment.command == Command::verify)
    experiment.claims.leeway = experiment.order.leeway = leeway_of(work);
  check_coordinates(work);
}

}  // namespace mirrorflow
