#include <mirrorflow/lib/formula/derivative.hpp>
#include <mirrorflow/lib/formula/logarithmic.hpp>
#include <mirrorflow/sde/schedule.hpp>

#include <array>
#include <cmath>

namespace mirrorflow {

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
      program_(formulas_) {}

Weights Schedule::at(double t) const {
  std::array<double, 4> values{};
  program_.run({t}, {}, {values.data(), 1, 4});
  // Products of two weights must not overflow either.
  if (std::abs(values[0]) + std::abs(values[1]) + std::abs(values[2]) + std::abs(values[3]) < 1e150)
    return {values[0], values[1], values[2], values[3]};
  const double log_scale = evaluate_logarithmically(formulas_[0], t).log_size;
  if (!std::isfinite(log_scale)) return {values[0], values[1], values[2], values[3]};
  for (std::size_t k = 0; k < 4; ++k) values[k] = evaluate_logarithmically(formulas_[k], t).over(log_scale);
  return {values[0], values[1], values[2], values[3], log_scale};
}

}  // namespace mirrorflow
