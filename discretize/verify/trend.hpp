// How a mean goes with time, on logarithmic axes.
#pragma once

#include <mirrorflow/discretize/verify/mean_tests.hpp>

namespace mirrorflow {

/// A quantity's means over windows of time, by groups of paths. One that is exact has a single group.
struct Trend {
  struct Window {
    double log_time;  ///< of its middle
    double width;     ///< in log t
    double end;
  };

  std::vector<Window> windows{};
  Matrix sums{};  ///< a row for each window
  Matrix counts{};

  double end() const { return windows.empty() ? not_a_number : windows.back().end; }
  Vector means() const { return sums.rowwise().sum().cwiseQuotient(counts.rowwise().sum()); }
  /// Adds the window from `from` to `to`, unless that begins at no positive time. Its first sample comes
  /// `step` after its start.
  void add(double from, double to, double step, const Eigen::RowVectorXd& own_sums,
           const Eigen::RowVectorXd& own_counts);
  void add(double from, double to, double step, double mean);
};

/// Of a grouped quantity of the inspections.
Trend trend_of(const Evidence& evidence, const std::string& grouped);

/// A parabola through log mean against log t. Its numbers are NaN with fewer than three windows, or a mean
/// that is not positive.
struct Curve {
  Estimate slope;  ///< with its sampling error alone
  double reach =
      not_a_number;  ///< of the slope's 95% interval, with the scatter of the windows about the parabola
  double bend = not_a_number;  ///< the change of the slope over half a decade; 0 if chance would explain it

  double low() const { return slope.fitted - reach; }
  double high() const { return slope.fitted + reach; }
  bool exists() const { return std::isfinite(reach); }
  /// "t^-1.02 (95%: -1.10 to -0.94)".
  std::string text() const;
};

struct LateStretch {
  double span = 10;   ///< its last time over its first
  double before = 1;  ///< the trend's last time over its own
  double floor = 0;   ///< means under this count as this
};

Curve fitted_curve(const Trend& trend, const LateStretch& stretch = {});

/// The slope of log value against log t over [t1/10, t1], for values that are exact and smooth.
double late_slope_of(const SavePoints& times, const Vector& values);

}  // namespace mirrorflow
