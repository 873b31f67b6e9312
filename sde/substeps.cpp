#include <mirrorflow/sde/substeps.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

constexpr Index pilot_checkpoints = 8;

/// The largest relative change, or nothing if some change is too large.
std::optional<double> settled_change(const MethodResults& coarse, const MethodResults& fine, const Sde& sde,
                                     const Plan& pilot, Index paths) {
  // Failures that finer steps cure are a fault of the steps; those that stay belong to the equation.
  if (coarse.failed_paths() > 2 * fine.failed_paths() || 2 * fine.failed_paths() > pilot.paths)
    return std::nullopt;
  double worst = 0;
  for (const Index quantity : sde.settling_quantities()) {
    for (std::size_t save = 0; save < pilot.saves.size(); ++save) {
      const Moments& before = coarse.moments[save * coarse.quantity_names.size() + quantity];
      const Moments& after = fine.moments[save * fine.quantity_names.size() + quantity];
      const double spread = std::min(before.deviation(), after.deviation());
      double allowed =
          std::max({0.01 * std::abs(after.mean), spread / (2 * std::sqrt(static_cast<double>(paths))),
                    sde.negligible_size()});
      // Two levels draw different rows, so their means differ by chance as well.
      if (sde.noise().kind == NoiseKind::sampled) allowed += 4 * spread / std::sqrt(after.count);
      const double change = std::abs(after.mean - before.mean);
      if (!(change <= allowed)) return std::nullopt;
      if (change > sde.negligible_size())
        worst = std::max(worst, change / std::max(std::abs(after.mean), spread));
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
  for (int level = 0; level <= max_automatic_level; ++level) {
    pilot.entries[0].level = level;
    MethodResults fine =
        std::move(runner(pilot, fmt::format("{}: trying {} substeps", entry.name, 1 << level)).methods[0]);
    if (level > 0) {
      if (const auto change = settled_change(coarse, fine, sde, pilot, paths)) return {level, *change};
    }
    coarse = std::move(fine);
  }
  return {max_automatic_level, infinity, false};
}

}  // namespace mirrorflow
