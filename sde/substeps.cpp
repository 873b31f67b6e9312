#include <mirrorflow/sde/substeps.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

constexpr Index pilot_checkpoints = 8;

/// How one doubling moved the watched means, at the worst saved time and quantity.
struct Change {
  bool settled = true;        // within what is allowed
  bool within_chance = true;  // within that and the pilot's own sampling error
  double relative = 0;
  double excess = 0;  // the change over what is allowed
};

Change change_between(const MethodResults& coarse, const MethodResults& fine, const Sde& sde,
                      const Plan& pilot, Index paths) {
  // Failures that finer steps cure are a fault of the steps; those that stay belong to the equation.
  if (coarse.failed_paths() > 2 * fine.failed_paths() || 2 * fine.failed_paths() > pilot.paths)
    return {false, false};
  const double negligible = sde.negligible_size();
  Change worst;
  for (const Index quantity : sde.settling_quantities()) {
    for (std::size_t save = 0; save < pilot.saves.size(); ++save) {
      const Moments& before = coarse.moments[save * coarse.quantity_names.size() + quantity];
      const Moments& after = fine.moments[save * fine.quantity_names.size() + quantity];
      const double spread = std::min(before.deviation(), after.deviation());
      const double allowed = std::max(
          {0.01 * std::abs(after.mean), spread / (2 * std::sqrt(static_cast<double>(paths))), negligible});
      // Of the larger spread, unless that is a blow-up.
      const double chance =
          5 * std::min(4 * spread, std::max(before.deviation(), after.deviation())) / std::sqrt(after.count);
      const double change = std::abs(after.mean - before.mean);
      worst.settled = worst.settled && change <= allowed;
      worst.within_chance = worst.within_chance && change <= allowed + chance;
      if (!(change > negligible)) continue;
      const double size = std::max(std::abs(after.mean), spread);
      worst.relative = std::max(worst.relative, change / size);
      worst.excess = std::max(worst.excess, change / allowed);
    }
  }
  return worst;
}

}  // namespace

SubstepChoice choose_substeps(const Entry& entry, const Plan& full, const Runner& runner) {
  const Sde& sde = entry.method->sde();
  Plan pilot{.entries = {{entry.name, entry.method}},
             .grid = full.grid,
             .saves = spaced_saves(full.grid, pilot_checkpoints, full.grid.start > 0),
             .paths = sde.noise().kind == NoiseKind::none ? 1 : sde.pilot_paths(),
             .seed = full.seed,
             .quantiles = false};
  // With few paths the standard error is large, but each path should still be a good solution.
  const Index paths = std::max<Index>(full.paths, 256);
  MethodResults coarse;
  // Where paths part company between levels (chaos, or mini-batches), the pilot's means never agree closely.
  // But a bias at least halves with each doubling, so what one doubling bounds, the next ones shrink.
  double excess = infinity;
  double error = infinity;
  for (int level = 0; level <= max_automatic_level; ++level) {
    pilot.entries[0].level = level;
    MethodResults fine =
        std::move(runner(pilot, fmt::format("{}: trying {} substeps", entry.name, 1 << level)).methods[0]);
    const Change change = level == 0 ? Change{false, false} : change_between(coarse, fine, sde, pilot, paths);
    if (change.settled) return {level, change.relative};
    excess = change.within_chance ? std::min(excess / 2, change.excess) : infinity;
    error = change.within_chance ? std::min(error / 2, change.relative) : infinity;
    // The factor of two is for a change that was small by chance.
    if (2 * excess <= 1) return {level, 2 * error};
    coarse = std::move(fine);
  }
  return {max_automatic_level, infinity, false};
}

}  // namespace mirrorflow
