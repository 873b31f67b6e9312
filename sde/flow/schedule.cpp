#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/formula/passes/logarithmic.hpp>
#include <mirrorflow/sde/flow/schedule.hpp>

#include <array>
#include <atomic>
#include <cmath>

namespace mirrorflow {

namespace {

std::atomic<std::uint64_t> schedules_made = 0;

/// Products of two weights must not overflow either.
bool fits(const std::array<double, 4>& values) {
  return std::abs(values[0]) + std::abs(values[1]) + std::abs(values[2]) + std::abs(values[3]) < 1e150;
}

}  // namespace

Weights Weights::on_scale_of(const Weights& other) const {
  if (log_scale == other.log_scale) return *this;
  const double half = std::exp((log_scale - other.log_scale) / 2);
  return {weight * half * half, weight_slope * half * half, shrinkage * half * half,
          shrinkage_slope * half * half, other.log_scale};
}

Lanes Weights::unscaled(const Lanes& scaled) const {
  if (log_scale == 0) return scaled * weight;
  return scaled.unaryExpr(
      [&](double value) { return std::copysign(std::exp(std::log(std::abs(value)) + log_weight()), value); });
}

Schedule::Schedule(const Expression& weight, const Expression& shrinkage)
    : formulas_{weight, derivative(weight, time_input()), shrinkage, derivative(shrinkage, time_input())},
      program_(formulas_),
      identity_(++schedules_made) {}

Weights Schedule::at(double t) const {
  // A step asks for the time at which the last one ended, and often for one time twice.
  struct Memory {
    std::uint64_t identity = 0;
    double t = 0;
    Weights weights;
  };
  thread_local std::array<Memory, 2> recent;
  auto& [newer, older] = recent;
  if (newer.identity == identity_ && newer.t == t) return newer.weights;
  if (older.identity == identity_ && older.t == t) return older.weights;
  older = newer;
  newer = {identity_, t, evaluate(t)};
  return newer.weights;
}

Weights Schedule::evaluate(double t) const {
  std::array<double, 4> values{};
  program_.run({t}, {}, {values.data(), 1, 4});
  return fits(values) ? Weights{values[0], values[1], values[2], values[3]} : rescaled(t, values);
}

std::vector<Weights> Schedule::at_each(TileIn times) const {
  Scratch table(times.rows(), 4);
  program_.tabulate(times, table);
  std::vector<Weights> all;
  all.reserve(times.rows());
  for (Index k = 0; k < times.rows(); ++k) {
    const std::array values{table(k, 0), table(k, 1), table(k, 2), table(k, 3)};
    all.push_back(fits(values) ? Weights{values[0], values[1], values[2], values[3]}
                               : rescaled(times(k), values));
  }
  return all;
}

Weights Schedule::rescaled(double t, std::array<double, 4> values) const {
  const double log_scale = evaluate_logarithmically(formulas_[0], t).log_size;
  if (!std::isfinite(log_scale)) return {values[0], values[1], values[2], values[3]};
  for (std::size_t k = 0; k < 4; ++k) values[k] = evaluate_logarithmically(formulas_[k], t).over(log_scale);
  return {values[0], values[1], values[2], values[3], log_scale};
}

}  // namespace mirrorflow
