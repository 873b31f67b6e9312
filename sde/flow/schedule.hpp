#pragma once

#include <mirrorflow/lib/formula/backends/program.hpp>

namespace mirrorflow {

/// A(t), s(t) and their slopes, all divided by exp(log_scale). That is 1 until A or s overflows.
struct Weights {
  double weight = 1;
  double weight_slope = 0;
  double shrinkage = 0;
  double shrinkage_slope = 0;
  double log_scale = 0;

  /// A'/A.
  double rate() const { return weight_slope / weight; }
  /// S = s + mu A.
  double stiffness(double mu) const { return shrinkage + mu * weight; }
  double log_weight() const { return std::log(weight) + log_scale; }
  /// The same weights on the scale of others.
  Weights on_scale_of(const Weights& other) const;
  /// Multiplies by A what was carried divided by A.
  Lanes unscaled(const Lanes& scaled) const;
};

/// The weight A(t) and the shrinkage s(t) of a flow.
class Schedule {
 public:
  Schedule(const Expression& weight, const Expression& shrinkage);
  Weights at(double t) const;
  /// The same for a column of times, at less cost.
  std::vector<Weights> at_each(TileIn times) const;

 private:
  Weights evaluate(double t) const;
  Weights rescaled(double t, std::array<double, 4> values) const;
  std::vector<Expression> formulas_;
  Program program_;
  std::uint64_t identity_;  // shared by copies, and never used again
};

}  // namespace mirrorflow
