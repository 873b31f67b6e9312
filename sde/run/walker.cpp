#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/sde/run/cut_steps.hpp>
#include <mirrorflow/sde/stride.hpp>

namespace mirrorflow {
namespace {

/// A stride costs as much as three steps for its copies of the state, and a few microseconds more.
bool is_worth_a_stride(Index substeps, const MethodState& state) {
  constexpr Index step_overhead = 32;
  constexpr Index stride_overhead = 1024;
  return substeps > 3 + stride_overhead / (step_overhead + state.tiles[0].size());
}

/// 1 in the lanes that have an entry which is not finite: zero times that is not zero.
Lanes failed_lanes(TileIn values) {
  return sum_components([](auto v) { return v * 0.0; }, values).isNaN().cast<double>();
}

enum class Attempt : std::uint8_t { done, troubled, not_ready };

/// It leaves the walker as it was unless it is done.
Attempt try_stride(const Route& route, Walker& walker, Index until_substep) {
  const TimeGrid& grid = route.grid;
  const Substep whole{grid.time(walker.substeps_done, route.level), grid.time(until_substep, route.level)};
  const std::unique_ptr<Stride> stride = route.method.strider()->begin(walker.state);
  if (!stride) return Attempt::not_ready;
  if (!switches_near(route.switches, whole).empty()) return Attempt::troubled;
  Walker before = walker;
  const Index width = walker.state.tiles[0].rows();
  const Index drivers = route.noise.structure.drivers;
  const Index last_step = (grid.steps - 1) << route.level;
  for (Index& done = walker.substeps_done; done < until_substep;) {
    const Index end = done < last_step ? std::min(until_substep, last_step) : until_substep;
    const Index count = std::min(end - done, stride->block_steps());
    const double length = grid.length(done >> route.level);
    Scratch values(width, count * drivers);
    Scratch areas(width, route.noise.area ? count * drivers : 0);
    walker.noise.next_block(route.noise, length, values, areas);
    stride->take({grid, route.level, done, count, {route.noise.substep_length(length), values, areas}});
    done += count;
  }
  if (stride->finish() && !has_new_failure(walker.state.tiles[0], walker.state)) return Attempt::done;
  walker = std::move(before);
  return Attempt::troubled;
}

void take_single_steps(const Route& route, Walker& walker, Index until_substep) {
  const TimeGrid& grid = route.grid;
  double time = grid.time(walker.substeps_done, route.level);
  while (walker.substeps_done < until_substep) {
    const Index step = walker.substeps_done++ >> route.level;
    const double end = grid.time(walker.substeps_done, route.level);
    // One cheap path would feel the detour.
    if (route.switches.empty()) {
      route.method.advance(
          {time, end, walker.substeps_done, walker.noise.next(route.noise, grid.length(step))}, walker.state);
    } else {
      take_substep(route, {time, end, walker.substeps_done, grid.length(step)}, walker);
    }
    note_failures(walker.state.tiles[0], step + 1, end, walker.state);
    time = end;
  }
}

/// The last step is a single one.
void stride_to(const Route& route, Walker& walker, Index until_substep) {
  const Index count = until_substep - walker.substeps_done;
  if (is_worth_a_stride(count, walker.state) &&
      try_stride(route, walker, until_substep - 1) == Attempt::troubled) {
    // In parts, so that only the few steps around the trouble are taken singly.
    const Index parts = std::min<Index>(count, 8);
    for (Index left = parts - 1; left >= 0; --left)
      stride_to(route, walker, until_substep - left * (count / parts));
  }
  take_single_steps(route, walker, until_substep);
}

}  // namespace

void note_failures(TileIn values, Index step, double time, MethodState& state) {
  if (surely_finite(values)) return;
  state.note(incident::failed, step, time, failed_lanes(values), Lanes::Zero(values.rows()));
}

bool has_new_failure(TileIn values, const MethodState& state) {
  if (surely_finite(values)) return false;
  const Lanes failed = failed_lanes(values);
  const auto known = state.affected.find(incident::failed);
  for (Index lane = 0; lane < state.live; ++lane) {
    if (failed[lane] > 0 && (known == state.affected.end() || !known->second[lane])) return true;
  }
  return false;
}

void walk(const Route& route, Walker& walker, Index until_substep) {
  const Strider* strider = route.method.strider();
  if (strider == nullptr) return take_single_steps(route, walker, until_substep);
  while (walker.substeps_done < until_substep)
    stride_to(route, walker, std::min(until_substep, strider->next_single_step(walker.substeps_done)));
}

}  // namespace mirrorflow
