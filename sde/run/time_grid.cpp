#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/sde/time_grid.hpp>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

/// How far, in steps, rounding may put a time from the step that it means.
double slack(double time, double step_size) { return 1e-9 + 8 * epsilon * std::abs(time) / step_size; }

void check_size(double start, double step_size, double steps) {
  if (!(step_size > 0)) refuse("dt is {}; it must be positive", step_size);
  if (!(steps >= 1 && steps <= max_steps))
    refuse("the run has {:g} steps; it must have from 1 to {:g}", steps, 1.0 * max_steps);
  const double farthest = std::max(std::abs(start), std::abs(start + steps * step_size));
  if (!(step_size > 1e3 * epsilon * farthest))
    refuse("dt is {}, which is lost in the rounding of t = {}", step_size, farthest);
}

}  // namespace

TimeGrid TimeGrid::of_steps(double start, double step_size, Index steps) {
  check_size(start, step_size, static_cast<double>(steps));
  return {start, step_size, steps, std::fma(static_cast<double>(steps), step_size, start)};
}

TimeGrid TimeGrid::until(double start, double step_size, double end) {
  if (!(end > start)) refuse("t1 is {}; it must be after t0 = {}", end, start);
  const double steps = std::max(1.0, std::ceil((end - start) / step_size - slack(end, step_size)));
  check_size(start, step_size, steps);
  return {start, step_size, static_cast<Index>(steps), end};
}

SavePoints saves_at_times(const TimeGrid& grid, std::vector<double> times) {
  std::ranges::sort(times);
  SavePoints saves;
  for (const double time : times) {
    // A time just after the start is no rounding of it, however long the steps are.
    const double unit = time > grid.start ? std::min(grid.step_size, time - grid.start) : grid.step_size;
    const double margin = slack(time, unit) * unit;
    if (!(time >= grid.start - margin && time <= grid.end + margin)) {
      refuse("the time {} is outside the run, which goes from {} to {}", time, grid.start, grid.end);
    }
    const Index step = time >= grid.end - margin
                           ? grid.steps
                           : static_cast<Index>((time + margin - grid.start) / grid.step_size);
    if (saves.empty() || time > saves.back().time)
      saves.push_back({step, time, time > grid.time(step) + margin});
  }
  return saves;
}

SavePoints saves_at_steps(const TimeGrid& grid, std::vector<Index> steps) {
  std::ranges::sort(steps);
  SavePoints saves;
  for (const Index step : steps) {
    if (step < 0 || step > grid.steps)
      refuse("step {} is outside the run, which has steps 0 to {}", step, grid.steps);
    if (saves.empty() || step > saves.back().step) saves.push_back({step, grid.time(step)});
  }
  return saves;
}

SavePoints saves_every(const TimeGrid& grid, Index stride) {
  if (stride < 1) refuse("it must be at least 1");
  if (grid.steps / stride >= max_saved_times)
    refuse("that saves {} times; the limit is {}", grid.steps / stride + 1, max_saved_times);
  std::vector<Index> steps{grid.steps};
  for (Index step = 0; step < grid.steps; step += stride) steps.push_back(step);
  return saves_at_steps(grid, std::move(steps));
}

SavePoints spaced_saves(const TimeGrid& grid, Index count, bool logarithmic) {
  // Each gap is cut from what is left, so early points that fall on one step are not lost.
  std::vector<Index> steps{0};
  const double origin = std::max(grid.start / grid.step_size, 1.0);
  for (Index left = count; steps.back() < grid.steps; --left) {
    const double here = origin + static_cast<double>(steps.back());
    const double last = origin + static_cast<double>(grid.steps);
    const double share = 1 / static_cast<double>(left);
    const double next = logarithmic ? here * std::pow(last / here, share) : here + (last - here) * share;
    steps.push_back(left == 1 ? grid.steps
                              : std::clamp<Index>(std::llround(next - origin), steps.back() + 1, grid.steps));
  }
  return saves_at_steps(grid, std::move(steps));
}

}  // namespace mirrorflow
