#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/memory.hpp>
#include <mirrorflow/lib/system/parallel.hpp>
#include <mirrorflow/sde/plan.hpp>

#include <algorithm>
#include <bit>

namespace mirrorflow {

namespace {

Index rounded_up(Index value, Index unit) { return (value + unit - 1) / unit * unit; }

double quantity_count(const Plan& plan) {
  std::size_t count = 0;
  for (const Entry& entry : plan.entries) count += plan.saved_names(entry).size();
  return static_cast<double>(count);
}

std::vector<std::string> with_derived(std::vector<std::string> names,
                                      const std::vector<DerivedQuantity>& derived) {
  for (const DerivedQuantity& quantity : derived) names.push_back(quantity.name);
  return names;
}

/// The numbers in the moments and the groups' sums of one tile.
double statistics_size(std::size_t times, std::size_t quantities, std::size_t grouped) {
  return static_cast<double>(times) * static_cast<double>(3 * quantities + 2 * path_groups * grouped);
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
  return with_derived(method->outputs().quantities, derived);
}

std::vector<std::string> Entry::inspected_names() const {
  return with_derived(method->outputs().quantities, inspection.derived);
}

std::vector<std::string> Plan::saved_names(const Entry& entry) const {
  std::vector<std::string> names = entry.method->outputs().quantities;
  while (!inspections.empty() && !names.empty() && is_hidden(names.back())) names.pop_back();
  return with_derived(std::move(names), entry.derived);
}

Index Plan::open_tiles() const {
  // Many tiles a round keep the threads busy to its end, unless their statistics are large.
  const double statistics = quantity_count(*this) * static_cast<double>(saves.size() + inspections.size());
  const double each = statistics > 1e5 ? 1 : std::clamp(8192 / statistics, 2.0, 64.0);
  return thread_count() * static_cast<Index>(each);
}

Index Plan::tile_width() const {
  if (paths == 1) return 1;
  if (const auto& ends = entries.front().from) return ends->front().state.tiles[0].rows();
  const Sde& sde = entries.front().method->sde();
  if (const Index half = (paths + 1) / 2; half <= 8 && sde.likes_narrow_tiles()) {
    // Paths that draw rows go one by one, and others must fill a register.
    return sde.noise().kind == NoiseKind::sampled
               ? half
               : static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(half)));
  }
  // At least four tiles where they are not too narrow, and an even number, so that threads share them evenly.
  Index tiles = rounded_up(paths, sde.widest_tile()) / sde.widest_tile();
  tiles = rounded_up(std::max<Index>(tiles, paths >= 128 ? 4 : 2), 2);
  return rounded_up(rounded_up(paths, tiles) / tiles, 8);
}

Index Plan::sampled_paths(const Entry& entry) const {
  constexpr double budget = 8e6;  // numbers
  constexpr Index enough = 8192;
  if (!quantiles || !entry.quantiles) return 0;
  const auto own = std::ranges::count_if(entry.method->outputs().quantities,
                                         [](const std::string& name) { return !is_hidden(name); });
  return std::clamp<Index>(
      static_cast<Index>(budget / static_cast<double>(std::max<Index>(own, 1) * std::ssize(saves))), 1,
      std::min(paths, enough));
}

double Plan::result_memory() const {
  // A checkpoint copies them, and writes the copy to a buffer that grows by doubling.
  constexpr double copies = 4;
  double tile = 0;
  double kept_columns = 0;
  double samples = 0;
  for (const Entry& entry : entries) {
    const std::size_t quantities = saved_names(entry).size();
    tile +=
        statistics_size(saves.size(), quantities, entry.grouped.size()) +
        statistics_size(inspections.size(), entry.inspected_names().size(), entry.inspection.grouped.size());
    samples += static_cast<double>(quantities) * static_cast<double>(sampled_paths(entry));
    kept_columns += static_cast<double>(entry.method->outputs().state.size() + quantities);
  }
  const double per_save = kept_columns * static_cast<double>(std::min(keep_paths, paths)) + 2 * samples;
  return copies * (static_cast<double>(std::min(tile_count(), open_tiles()) + 1) * tile +
                   per_save * static_cast<double>(saves.size()));
}

void Plan::check() const {
  if (entries.empty() || saves.empty()) refuse("a run needs at least one method and one saved time");
  if (paths < 1 || paths > max_paths)
    refuse("the run has {} paths; it must have from 1 to {:g}", paths, 1.0 * max_paths);
  if (first_path != 0 && (quantiles || keep_paths > 0))
    refuse("a plan with a first_path can have neither quantiles nor kept paths");
  if (increments && paths != 1)
    refuse("given increments are those of one path, but the run has {} paths", paths);
  double working_columns = 0;
  for (const Entry& entry : entries) {
    check_entry(*this, entry);
    const Sde& sde = entry.method->sde();
    working_columns +=
        static_cast<double>(6 * sde.initial_state().size() + (2 * entry.level + 4) * sde.noise().drivers) +
        entry.method->extra_memory();
  }
  const double lanes = static_cast<double>(tile_width() * std::min<Index>(tile_count(), thread_count()));
  check_memory(lanes * working_columns, "the state of this run",
               "run fewer methods or --threads, or a smaller problem");
  check_memory(result_memory(),
               fmt::format("saving {} times with {} whole paths", saves.size(), std::min(keep_paths, paths)),
               "save fewer times, or lower keep_paths or --threads");
}

}  // namespace mirrorflow
