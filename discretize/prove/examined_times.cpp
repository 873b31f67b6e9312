#include <mirrorflow/discretize/prove/examined_times.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>

#include <algorithm>
#include <numbers>
#include <set>
#include <utility>

namespace mirrorflow::proof {
namespace {

constexpr double last_sample = 1e6;
/// Of a run; its later steps are sampled like those after it.
constexpr Index most_examined_steps = 10'000;

/// The first steps, up to the last sample, at which a condition on k or t changes.
std::vector<double> turning_steps(const TimeGrid& grid, std::span<const Expression> formulas) {
  constexpr std::size_t most = 200;
  Expression signature = 0;
  double weight = 1;
  has_part(formulas, [&](const Node& part) {
    const auto reads_more = [](const Expression& side) {
      return !side->uniform || reads(side, [](Variable v) { return v.index > 2; });
    };
    // One that compares k or t itself with a number is met beside that number.
    const auto is_plain = [](const Expression& side) { return side->arguments.empty(); };
    if (part.op == Op::below && std::ranges::none_of(part.arguments, reads_more) &&
        !std::ranges::all_of(part.arguments, is_plain))
      signature =
          signature + std::sqrt(weight += std::numbers::pi) * is_below(part.arguments[0], part.arguments[1]);
    return false;
  });
  std::vector<double> steps;
  if (signature.is(0)) return steps;
  const Program program({signature});
  // An update has the k of the step's end with the t of its start, and a claim has both at one time.
  for (const double lag : {0, 1}) {
    double last = 0;
    for (Index step = 0; step <= static_cast<Index>(last_sample) && steps.size() < most; ++step) {
      const auto k = static_cast<double>(step);
      const double now = program({grid.start + (k - lag) * grid.step_size, k, grid.step_size});
      if (std::exchange(last, now) != now && std::isfinite(now) &&
          step >= std::min(grid.steps, most_examined_steps))
        steps.push_back(k);
    }
  }
  return steps;
}

}  // namespace

std::vector<double> examined_times(const TimeGrid& grid, bool is_continuous,
                                   std::span<const Expression> formulas) {
  constexpr int samples_in_run = 200;
  constexpr int each_decade = 20;
  std::set<double> times;
  const double first = is_continuous ? grid.start : 0;
  const double last = std::max(first + last_sample, is_continuous ? grid.end : 0);
  const auto add = [&](double when) {
    if (when >= first && when <= last) times.insert(is_continuous ? when : std::round(when));
  };
  if (is_continuous) {
    for (int i = 0; i <= samples_in_run; ++i) add(grid.start + (grid.end - grid.start) * i / samples_in_run);
  } else {
    for (Index k = 0; k < std::min(grid.steps, most_examined_steps); ++k) add(static_cast<double>(k));
  }
  for (int i = is_continuous ? -4 * each_decade : 0; i <= 6 * each_decade; ++i)
    add(first + std::pow(10.0, static_cast<double>(i) / each_decade));
  has_part(formulas, [&](const Node& part) {
    if (part.op != Op::constant) return false;
    const double steps = (part.value - grid.start) / grid.step_size;
    for (const double beside : {-2, -1, 0, 1}) {
      add(is_continuous ? part.value * (1 + 1e-6 * beside) : part.value + beside);
      add(is_continuous ? grid.start + part.value * grid.step_size : steps + beside);
    }
    return false;
  });
  for (const double k : is_continuous ? std::vector<double>{} : turning_steps(grid, formulas)) {
    for (const double beside : {-2, -1, 0, 1}) add(k + beside);
  }
  return {times.begin(), times.end()};
}

}  // namespace mirrorflow::proof
