#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/sde/tile_run.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace mirrorflow {

namespace {

void note_failures(TileIn values, Index step, double time, MethodState& state) {
  if (surely_finite(values)) return;
  // Zero times a number is zero, unless the number is not finite.
  const Lanes probe = sum_components([](auto v) { return v * 0.0; }, values);

  state.note(incident::failed, step, time, probe.isNaN().cast<double>(), Lanes::Zero(probe.size()));
}

double substep_time(const TimeGrid& grid, int level, Index substep) {
  const Index step = substep >> level;
  const Index inner = substep - (step << level);
  return inner == 0 ? grid.time(step)
                    : grid.time(step) + grid.length(step) * static_cast<double>(inner) /
                                            static_cast<double>(Index{1} << level);
}

Index lanes_below(Index path_limit, const MethodState& state) {
  return std::clamp<Index>(path_limit - state.first_path, 0, state.live);
}

}  // namespace

Layout::Layout(const Plan& checked_plan)
    : plan(checked_plan), width(plan.tile_width()), sampled_paths(plan.sampled_paths()) {
  const int finest = std::ranges::max(plan.entries, {}, &Entry::level).level;
  const bool between = std::ranges::any_of(plan.saves, &SavePoint::between_steps);
  for (const Entry& entry : plan.entries) {
    const bool area = entry.method->uses_area();
    parts.push_back(
        {{plan.seed, entry.method->sde().noise(), entry.level, area || between ? finest : entry.level, area,
          plan.increments ? &*plan.increments : nullptr},
         entry.method->outputs(),
         entry.quantity_names()});
  }
}

void TileRun::start(const Layout& layout) {
  const Plan& plan = layout.plan;
  const auto saves = static_cast<Index>(plan.saves.size());
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    const Layout::Part& part = layout.parts[m];
    Walker& walker = walkers_.emplace_back();
    MethodState& state = walker.state;
    state.first_path = number_ * layout.width;
    state.live = std::min(layout.width, plan.paths - state.first_path);
    plan.entries[m].method->start(plan.grid.start, layout.width_of(number_), state);
    walker.noise = NoiseSource(part.noise, state.first_path, layout.width_of(number_));

    const Index quantities = std::ssize(part.quantity_names);
    MethodResults& results = results_.emplace_back();
    results.moments.resize(saves * quantities);
    results.samples.setZero(lanes_below(layout.sampled_paths, state), saves * quantities);
    for (Index lane = 0; lane < lanes_below(plan.keep_paths, state); ++lane) {
      results.kept.emplace_back(Matrix::Zero(std::ssize(part.outputs.state) + quantities, saves));
    }
    for (const std::string& name : plan.entries[m].grouped)
      results.groups[name].fill(Matrix::Zero(saves, path_groups));
  }
  previous_.resize(walkers_.size());
}

void TileRun::advance(const Layout& layout, Clock::time_point deadline) {
  if (done_) return;
  if (walkers_.empty()) start(layout);
  const Plan& plan = layout.plan;
  while (next_save_ < plan.saves.size()) {
    if (!walk_all(layout, plan.saves[next_save_].step, deadline)) return;
    observe(layout);
    ++next_save_;
  }
  if (!walk_all(layout, plan.grid.steps, deadline)) return;
  for (std::size_t m = 0; m < walkers_.size(); ++m) {
    MethodState& state = walkers_[m].state;
    results_[m].largest_residual = state.largest_residual;
    results_[m].incidents = std::move(state.incidents);
    results_[m].gradient_calls = state.gradient_calls * static_cast<double>(state.live);
  }
  walkers_.clear();
  done_ = true;
}

bool TileRun::walk_all(const Layout& layout, Index step, Clock::time_point deadline) {
  Clock::time_point now = Clock::now();
  for (std::size_t m = 0; m < walkers_.size(); ++m) {
    Walker& walker = walkers_[m];
    const Index target = step << layout.plan.entries[m].level;
    // The slices grow while they are short, so that neither cheap steps pay for the clock nor slow ones
    // overrun it.
    for (Index slice = 1; walker.substeps_done < target;) {
      walk(layout, m, walker, std::min(target, walker.substeps_done + slice));
      const Clock::time_point before = std::exchange(now, Clock::now());
      results_[m].seconds += std::chrono::duration<double>(now - before).count();
      if (now > deadline) return false;
      if (now - before < std::chrono::microseconds(100)) slice *= 8;
    }
  }
  return true;
}

void TileRun::walk(const Layout& layout, std::size_t method, Walker& walker, Index until_substep) {
  const TimeGrid& grid = layout.plan.grid;
  const Entry& entry = layout.plan.entries[method];
  double time = substep_time(grid, entry.level, walker.substeps_done);
  while (walker.substeps_done < until_substep) {
    const Index step = walker.substeps_done++ >> entry.level;
    const double end = substep_time(grid, entry.level, walker.substeps_done);
    entry.method->advance(
        {time, end, walker.substeps_done, walker.noise.next(layout.parts[method].noise, grid.length(step))},
        walker.state);
    note_failures(walker.state.tiles[0], step + 1, end, walker.state);
    time = end;
  }
}

/// A side step from a copy, so that asking for a time never changes the path.
MethodState TileRun::state_between_steps(const Layout& layout, std::size_t method, const SavePoint& save) {
  const TimeGrid& grid = layout.plan.grid;
  const Entry& entry = layout.plan.entries[method];
  const double position =
      std::ldexp((save.time - grid.time(save.step)) / grid.length(save.step), entry.level);
  Walker side = walkers_[method];
  walk(layout, method, side, side.substeps_done + static_cast<Index>(position));
  if (const double fraction = position - std::floor(position); fraction > 0) {
    const Increment noise = side.noise.part_of_next(layout.parts[method].noise, grid.length(save.step),
                                                    fraction, side.substeps_done, walkers_[method].noise);
    entry.method->advance(
        {substep_time(grid, entry.level, side.substeps_done), save.time, side.substeps_done + 1, noise},
        side.state);
  }
  return side.state;
}

void TileRun::observe(const Layout& layout) {
  const Plan& plan = layout.plan;
  const SavePoint& save = plan.saves[next_save_];
  std::vector<MethodState> between;
  for (std::size_t m = 0; save.between_steps && m < walkers_.size(); ++m)
    between.push_back(state_between_steps(layout, m, save));
  const auto state_of = [&](std::size_t m) -> const MethodState& {
    return save.between_steps ? between[m] : walkers_[m].state;
  };

  current_.resize(walkers_.size());
  for (std::size_t m = 0; m < walkers_.size(); ++m) {
    const Layout::Part& part = layout.parts[m];
    current_[m].resize(layout.width_of(number_), std::ssize(part.quantity_names));
    TileOut own = TileOut(current_[m]).columns(0, std::ssize(part.outputs.quantities));
    plan.entries[m].method->observe(save.between_steps ? save.time : plan.grid.time(save.step), state_of(m),
                                    own);
    MethodState& state = walkers_[m].state;
    note_failures(own.columns(0, part.outputs.vital), save.step, save.time, state);
    const auto failed = state.affected.find(incident::failed);
    for (Index lane = 0; failed != state.affected.end() && lane < state.live; ++lane) {
      if (failed->second[lane]) own.row(lane).setConstant(not_a_number);
    }
  }
  const Snapshot snapshot{next_save_,
                          [&](std::size_t m) { return plan.entries[m].method->position(state_of(m)); },
                          current_, previous_};
  for (std::size_t m = 0; m < walkers_.size(); ++m) {
    Index column = std::ssize(layout.parts[m].outputs.quantities);
    for (const DerivedQuantity& quantity : plan.entries[m].derived)
      current_[m].col(column++) = quantity.compute(snapshot);
    record(layout, m, state_of(m), current_[m]);
  }
  previous_.swap(current_);
}

void TileRun::record(const Layout& layout, std::size_t method, const MethodState& state,
                     const Tile& quantities) {
  MethodResults& results = results_[method];
  const Layout::Part& part = layout.parts[method];
  const auto save = static_cast<Index>(next_save_);
  const Index count = quantities.cols();
  for (Index q = 0; q < count; ++q)
    results.moments[save * count + q] =
        Moments::of({&quantities(0, q), static_cast<std::size_t>(state.live)});
  results.samples.middleCols(save * count, count) = quantities.topRows(results.samples.rows());
  for (auto& [name, group] : results.groups) {
    const Index q = std::ranges::find(part.quantity_names, name) - part.quantity_names.begin();
    for (Index lane = 0; lane < state.live; ++lane) {
      if (!std::isfinite(quantities(lane, q))) continue;
      group[0](save, (state.first_path + lane) % path_groups) += quantities(lane, q);
      group[1](save, (state.first_path + lane) % path_groups) += 1;
    }
  }
  if (results.kept.empty()) return;
  Scratch written(layout.width_of(number_), std::ssize(part.outputs.state));
  layout.plan.entries[method].method->write_state(state, written);
  for (Index lane = 0; lane < std::ssize(results.kept); ++lane) {
    results.kept[lane].col(save).head(written.cols()) = written.row(lane);
    results.kept[lane].col(save).tail(count) = quantities.row(lane);
  }
}

double TileRun::progress(const Layout& layout) const {
  if (walkers_.empty()) return done_ ? 1 : 0;
  double finished = 0;
  double total = 0;
  for (std::size_t m = 0; m < walkers_.size(); ++m) {
    finished += static_cast<double>(walkers_[m].substeps_done);
    total += static_cast<double>(layout.plan.grid.steps << layout.plan.entries[m].level);
  }
  return finished / total;
}

}  // namespace mirrorflow
