#include <mirrorflow/lib/linalg/fixed_blocking.hpp>
#include <mirrorflow/sde/run/tile_run.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace mirrorflow {

namespace {

Index lanes_below(Index path_limit, const MethodState& state) {
  return std::clamp<Index>(path_limit - state.first_path, 0, state.live);
}

void make_room(Statistics& statistics, const SavePoints& times, const std::vector<std::string>& names,
               const std::vector<std::string>& grouped) {
  statistics.moments.resize(times.size() * names.size());
  for (const std::string& name : grouped)
    statistics.groups[name].fill(Matrix::Zero(std::ssize(times), path_groups));
}

void record(Statistics& statistics, std::size_t time, const std::vector<std::string>& names,
            const MethodState& state, const Tile& quantities) {
  const auto row = static_cast<Index>(time);
  for (Index q = 0; q < quantities.cols(); ++q)
    statistics.moments[row * quantities.cols() + q] =
        Moments::of({&quantities(0, q), static_cast<std::size_t>(state.live)});
  for (auto& [name, group] : statistics.groups) {
    const Index q = std::ranges::find(names, name) - names.begin();
    for (Index lane = 0; lane < state.live; ++lane) {
      if (!std::isfinite(quantities(lane, q))) continue;
      group[0](row, (state.first_path + lane) % path_groups) += quantities(lane, q);
      group[1](row, (state.first_path + lane) % path_groups) += 1;
    }
  }
}

}  // namespace

Layout::Layout(const Plan& checked_plan) : plan(checked_plan), width(plan.tile_width()) {
  for (const Entry& entry : plan.entries) {
    const NoiseRequest noise{.seed = plan.seed,
                             .structure = entry.method->sde().noise(),
                             .level = entry.level,
                             .area = entry.method->uses_area(),
                             .given = plan.increments ? &*plan.increments : nullptr};
    const Index earlier = entry.from ? entry.from->front().substeps_done : 0;
    const auto substeps = static_cast<double>((plan.grid.steps << entry.level) - earlier);
    parts.push_back(
        {{*entry.method, plan.grid, entry.level, noise, switches_in_time(*entry.method, plan.grid)},
         entry.method->outputs(),
         plan.saved_names(entry),
         entry.inspected_names(),
         plan.sampled_paths(entry),
         std::make_shared<Pace>(entry.method->strider(), width,
                                substeps * static_cast<double>(plan.tile_count()))});
  }
}

void TileRun::start(const Layout& layout) {
  const Plan& plan = layout.plan;
  const auto saves = static_cast<Index>(plan.saves.size());
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    const Layout::Part& part = layout.parts[m];
    Walker& walker = walkers_.emplace_back();
    MethodState& state = walker.state;
    if (const auto& ends = plan.entries[m].from) {
      walker = ends->at(number_);
    } else {
      state.first_path = plan.first_path + number_ * layout.width;
      state.live = std::min(layout.width, plan.paths - number_ * layout.width);
      plan.entries[m].method->start(plan.grid.start, layout.width_of(number_), state);
      walker.noise = NoiseSource(part.route.noise, state.first_path, layout.width_of(number_));
    }

    const Index quantities = std::ssize(part.quantity_names);
    MethodResults& results = results_.emplace_back();
    make_room(results, plan.saves, part.quantity_names, plan.entries[m].grouped);
    make_room(results.inspected, plan.inspections, part.inspected_names, plan.entries[m].inspection.grouped);
    results.samples.setZero(lanes_below(part.sampled_paths, state), saves * quantities);
    for (Index lane = 0; lane < lanes_below(plan.keep_paths, state); ++lane) {
      results.kept.emplace_back(Matrix::Zero(std::ssize(part.outputs.state) + quantities, saves));
    }
  }
}

void TileRun::advance(const Layout& layout, Clock::time_point deadline) {
  if (done_) return;
  const FixedBlocking blocking;
  if (walkers_.empty()) start(layout);
  const Plan& plan = layout.plan;
  const auto step_of = [](const SavePoints& times, const Cursor& cursor) {
    return cursor.next < times.size() ? times[cursor.next].step : max_steps + 1;
  };
  for (Index inspected_step = -1;;) {
    const Index inspection = step_of(plan.inspections, inspections_);
    const Index step = std::min(inspection, step_of(plan.saves, saves_));
    if (step > max_steps) break;
    if (!walk_all(layout, step, deadline)) return;
    if (step == inspection) {
      inspect(layout);
      inspected_step = step;
      continue;
    }
    const bool between = plan.saves[saves_.next].between_steps;
    save(layout, step == std::exchange(inspected_step, -1) && !between);
    if (between && Clock::now() > deadline) return;
  }
  if (!walk_all(layout, plan.grid.steps, deadline)) return;
  for (std::size_t m = 0; m < walkers_.size(); ++m) {
    MethodState& state = walkers_[m].state;
    if (plan.entries[m].keeps_ends) results_[m].ends = {walkers_[m]};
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
    const Layout::Part& part = layout.parts[m];
    while (walker.substeps_done < target) {
      const Index count = std::min(target - walker.substeps_done, part.pace->slice());
      walk(part.route, walker, walker.substeps_done + count);
      const Clock::time_point before = std::exchange(now, Clock::now());
      const double seconds = std::chrono::duration<double>(now - before).count();
      results_[m].seconds += seconds;
      part.pace->note(count, seconds);
      if (now > deadline) return false;
    }
  }
  return true;
}

/// A side step from a copy, so that asking for a time never changes the path.
MethodState TileRun::state_between_steps(const Layout& layout, std::size_t method,
                                         const SavePoint& save) const {
  static_assert(max_level <= BrownianBridge::resolved_level,
                "methods of all levels must reach the same point");
  const TimeGrid& grid = layout.plan.grid;
  const Entry& entry = layout.plan.entries[method];
  const double position =
      std::ldexp((save.time - grid.time(save.step)) / grid.length(save.step), entry.level);
  Walker side = walkers_[method];
  walk(layout.parts[method].route, side, side.substeps_done + static_cast<Index>(position));
  if (const double fraction = position - std::floor(position); fraction > 0) {
    const double time = grid.time(side.substeps_done, entry.level);
    take_substep(layout.parts[method].route,
                 {time, save.time, side.substeps_done + 1, grid.length(save.step), fraction}, side);
  }
  return side.state;
}

void TileRun::measure(const Layout& layout, const SavePoint& time, const std::vector<MethodState>& between,
                      bool may_fail) {
  measured_.resize(walkers_.size());
  for (std::size_t m = 0; m < walkers_.size(); ++m) {
    const Outputs& outputs = layout.parts[m].outputs;
    measured_[m].resize(layout.width_of(number_), std::ssize(outputs.quantities));
    TileOut own = measured_[m];
    layout.plan.entries[m].method->observe(time.between_steps ? time.time : layout.plan.grid.time(time.step),
                                           state_of(m, between), own);
    MethodState& state = walkers_[m].state;
    if (may_fail) note_failures(own.columns(0, outputs.vital), time.step, time.time, state);
    const auto failed = state.affected.find(incident::failed);
    for (Index lane = 0; failed != state.affected.end() && lane < state.live; ++lane) {
      if (failed->second[lane]) own.row(lane).setConstant(not_a_number);
    }
  }
}

/// Makes the cursor's current quantities: the measured ones that it keeps, and its derived ones.
void TileRun::derive(const Layout& layout, Cursor& cursor, const std::vector<MethodState>& between) {
  const std::vector<Entry>& entries = layout.plan.entries;
  const bool is_save = &cursor == &saves_;
  const auto derived = [&](std::size_t m) -> const std::vector<DerivedQuantity>& {
    return is_save ? entries[m].derived : entries[m].inspection.derived;
  };
  cursor.previous.resize(entries.size());
  cursor.current.resize(entries.size());
  for (std::size_t m = 0; m < entries.size(); ++m) {
    const Index count =
        std::ssize(is_save ? layout.parts[m].quantity_names : layout.parts[m].inspected_names);
    const Index own = count - std::ssize(derived(m));
    // A save is the last to need the measured ones, so it may take them whole.
    if (is_save && own == count && count == measured_[m].cols()) {
      cursor.current[m].swap(measured_[m]);
      continue;
    }
    cursor.current[m].resize(measured_[m].rows(), count);
    TileOut(cursor.current[m]).columns(0, own) = TileIn(measured_[m]).columns(0, own);
  }
  const Snapshot snapshot{cursor.next,
                          [&](std::size_t m) { return entries[m].method->position(state_of(m, between)); },
                          cursor.current, cursor.previous};
  for (std::size_t m = 0; m < entries.size(); ++m) {
    Index column = cursor.current[m].cols() - std::ssize(derived(m));
    for (const DerivedQuantity& quantity : derived(m))
      cursor.current[m].col(column++) = quantity.compute(snapshot);
  }
}

void TileRun::inspect(const Layout& layout) {
  measure(layout, layout.plan.inspections[inspections_.next], {}, true);
  derive(layout, inspections_, {});
  for (std::size_t m = 0; m < walkers_.size(); ++m) {
    record(results_[m].inspected, inspections_.next, layout.parts[m].inspected_names, walkers_[m].state,
           inspections_.current[m]);
  }
  inspections_.pass();
}

void TileRun::save(const Layout& layout, bool is_measured) {
  const SavePoint& time = layout.plan.saves[saves_.next];
  std::vector<MethodState> between;
  for (std::size_t m = 0; time.between_steps && m < walkers_.size(); ++m)
    between.push_back(state_between_steps(layout, m, time));
  if (!is_measured) measure(layout, time, between, layout.plan.inspections.empty());
  derive(layout, saves_, between);
  for (std::size_t m = 0; m < walkers_.size(); ++m) {
    record(results_[m], saves_.next, layout.parts[m].quantity_names, walkers_[m].state, saves_.current[m]);
    keep(layout, m, state_of(m, between));
  }
  saves_.pass();
}

/// Stores the single paths: those for the quantiles, and the whole ones.
void TileRun::keep(const Layout& layout, std::size_t method, const MethodState& state) {
  MethodResults& results = results_[method];
  const Tile& quantities = saves_.current[method];
  const auto save = static_cast<Index>(saves_.next);
  const Index count = quantities.cols();
  results.samples.middleCols(save * count, count) = quantities.topRows(results.samples.rows());
  if (results.kept.empty()) return;
  Scratch written(layout.width_of(number_), std::ssize(layout.parts[method].outputs.state));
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
    const Entry& entry = layout.plan.entries[m];
    const Index earlier = entry.from ? entry.from->front().substeps_done : 0;
    finished += static_cast<double>(walkers_[m].substeps_done - earlier);
    total += static_cast<double>((layout.plan.grid.steps << entry.level) - earlier);
  }
  return finished / total;
}

}  // namespace mirrorflow
