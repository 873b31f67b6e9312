#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/sde/run/cut_steps.hpp>

#include <algorithm>

namespace mirrorflow {
namespace {

/// The bridge is a straight line over a millionth of a step, which must be a small part of a window.
constexpr double shortest_noisy_window = 1e-4;
/// The area of a piece is a difference of larger ones, and below this share of the substep it is rounding.
constexpr double shortest_piece_with_area = 1e-6;

/// Two formulas may reach one time with different rounding.
double time_rounding(double from, double to) { return 64 * epsilon * std::max(std::abs(from), std::abs(to)); }

std::vector<std::array<double, 2>> pieces_of(const Substep& substep, std::span<const Switch> switches) {
  const double rounding = time_rounding(substep.time, substep.end);
  std::vector<std::array<double, 2>> pieces;
  double begin = substep.time;
  for (const Switch& change : switches) {
    if (const double end = std::min(change.before, substep.end); end - begin > rounding)
      pieces.push_back({begin, end});
    begin = std::max(begin, change.after);
  }
  if (substep.end - begin > rounding || pieces.empty())
    pieces.push_back({std::min(begin, substep.end), substep.end});
  return pieces;
}

}  // namespace

std::vector<Switch> switches_in_time(const Method& method, const TimeGrid& grid) {
  const Sde& sde = method.sde();
  // Rows are drawn for a whole substep, and the schedules of their flow cannot jump.
  if (!method.is_continuous() || sde.noise().kind == NoiseKind::sampled) return {};
  std::vector<Switch> switches =
      switches_of(method.formulas_in_time(), time_input()->variable, grid.start, grid.end);
  const std::vector<Switch> of_noise =
      switches_of(sde.noise_formulas(), time_input()->variable, grid.start, grid.end);
  for (std::size_t k = 1; k < of_noise.size(); ++k) {
    const double from = of_noise[k - 1].after;
    const double width = of_noise[k].before - from;
    if (width > time_rounding(from, grid.step_size) && width < shortest_noisy_window * grid.step_size)
      refuse("the noise has a window of {:.3g} at t = {:.6g}, which needs a run.dt under {:.3g}", width, from,
             width / shortest_noisy_window);
  }
  return switches;
}

std::span<const Switch> switches_near(std::span<const Switch> switches, const Substep& substep) {
  const double rounding = time_rounding(substep.time, substep.end);
  // They are in the order of both their ends, to within that rounding.
  const auto first = std::ranges::lower_bound(switches, substep.time - rounding, {}, &Switch::before);
  return {first, std::ranges::upper_bound(first, switches.end(), substep.end, {}, &Switch::before)};
}

void take_substep(const Route& route, const Substep& substep, Walker& walker) {
  const Method& method = route.method;
  const NoiseRequest& request = route.noise;
  auto& [state, noise, substeps_done] = walker;
  const auto switches = switches_near(route.switches, substep);
  if (switches.empty()) {
    return method.advance(
        {substep.time, substep.end, substep.number,
         substep.fraction == 1 ? noise.next(request, substep.step_length)
                               : noise.beginning_of_next(request, substep.step_length, substep.fraction)},
        state);
  }
  const auto pieces = pieces_of(substep, switches);
  const double length = request.substep_length(substep.step_length);
  const Tile none = Tile::Zero(state.tiles[0].rows(), request.structure.drivers);
  // The path since the substep began, and its integral.
  Tile reached = none;
  Tile integral = none;
  double elapsed = 0;
  for (const auto& piece : pieces) {
    const auto [begin, end] = piece;
    const double fraction = &piece == &pieces.back() ? substep.fraction : (end - substep.time) / length;
    NoiseSource ahead = noise;
    const Increment so_far = fraction < 1 ? ahead.beginning_of_next(request, substep.step_length, fraction)
                                          : noise.next(request, substep.step_length);
    const Tile increments = so_far.values - reached;
    Tile areas = none;
    if (request.area) {
      const Tile whole = so_far.duration * (so_far.area + so_far.values / 2);
      const double duration = so_far.duration - elapsed;
      if (duration > shortest_piece_with_area * length)
        areas = (whole - integral) / duration - reached - increments / 2;
      integral = whole;
    }
    reached = so_far.values;
    elapsed = so_far.duration;
    method.advance({begin, begin, substep.number, {0, none, none}, true}, state);
    method.advance({begin, end, substep.number, {end - begin, increments, areas}, true}, state);
  }
}

}  // namespace mirrorflow
