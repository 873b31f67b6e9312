#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/memory.hpp>
#include <mirrorflow/lib/parallel.hpp>
#include <mirrorflow/sde/plan.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

Index rounded_up(Index value, Index unit) { return (value + unit - 1) / unit * unit; }

double quantity_count(const Plan& plan) {
  std::size_t count = 0;
  for (const Entry& entry : plan.entries) count += entry.quantity_names().size();
  return static_cast<double>(count);
}

void check_entry(const Plan& plan, const Entry& entry) {
  if (entry.level < 0 || entry.level > max_level || plan.grid.steps > (Index{1} << (62 - entry.level))) {
    refuse("{} has too many substeps; the limit is {}", entry.name, Index{1} << max_level);
  }
  const NoiseStructure noise = entry.method->sde().noise();
  if (plan.increments && (noise.kind == NoiseKind::sampled || plan.increments->cols() != noise.drivers ||
                          plan.increments->rows() != plan.grid.steps)) {
    refuse("the increments have {} rows of {} numbers; the run has {} steps and {} Brownian motions",
           plan.increments->rows(), plan.increments->cols(), plan.grid.steps,
           noise.kind == NoiseKind::sampled ? 0 : noise.drivers);
  }
  const auto between = std::ranges::find_if(plan.saves, &SavePoint::between_steps);
  if (between != plan.saves.end() && !entry.method->is_continuous()) {
    refuse("{} is a discrete algorithm and has no value at t = {}; the nearest times are {} and {}",
           entry.name, between->time, plan.grid.time(between->step), plan.grid.time(between->step + 1));
  }
}

}  // namespace

std::vector<std::string> Entry::quantity_names() const {
  std::vector<std::string> names = method->outputs().quantities;
  for (const DerivedQuantity& quantity : derived) names.push_back(quantity.name);
  return names;
}

Index Plan::tile_width() const {
  if (paths == 1) return 1;
  // At least four tiles where they are not too narrow, and an even number, so that threads share them evenly.
  Index tiles = rounded_up(paths, entries.front().method->sde().widest_tile()) /
                entries.front().method->sde().widest_tile();
  tiles = rounded_up(std::max<Index>(tiles, paths >= 128 ? 4 : 2), 2);
  return rounded_up(rounded_up(paths, tiles) / tiles, 8);
}

Index Plan::sampled_paths() const {
  constexpr double budget = 8e6;  // numbers
  constexpr Index enough = 8192;
  if (!quantiles) return 0;
  return std::clamp<Index>(
      static_cast<Index>(budget / (quantity_count(*this) * static_cast<double>(saves.size()))), 1,
      std::min(paths, enough));
}

void Plan::check() const {
  if (entries.empty() || saves.empty()) refuse("a run needs at least one method and one saved time");
  if (paths < 1 || paths > max_paths)
    refuse("the run has {} paths; it must have from 1 to {:g}", paths, 1.0 * max_paths);
  if (increments && paths != 1)
    refuse("given increments are those of one path, but the run has {} paths", paths);
  double kept_columns = 0;
  double grouped = 0;
  double working_columns = 0;
  for (const Entry& entry : entries) {
    check_entry(*this, entry);
    const Sde& sde = entry.method->sde();
    working_columns +=
        static_cast<double>(6 * sde.initial_state().size() + (entry.level + 3) * sde.noise().drivers) +
        entry.method->extra_memory();
    kept_columns += static_cast<double>(entry.method->outputs().state.size() + entry.quantity_names().size());
    grouped += static_cast<double>(entry.grouped.size());
  }
  const double lanes = static_cast<double>(tile_width() * std::min<Index>(tile_count(), thread_count()));
  check_memory(lanes * working_columns, "the state of this run",
               "run fewer methods or --threads, or a smaller problem");
  const double copies = static_cast<double>(std::min<Index>(tile_count(), 2) + 1);
  const double per_save = copies * (6 * quantity_count(*this) + 2 * path_groups * grouped) +
                          2 * kept_columns * static_cast<double>(std::min(keep_paths, paths));
  check_memory(per_save * static_cast<double>(saves.size()),
               fmt::format("saving {} times with {} whole paths", saves.size(), std::min(keep_paths, paths)),
               "save fewer times, or lower keep_paths");
}

}  // namespace mirrorflow
