#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <array>
#include <functional>
#include <span>

namespace mirrorflow {

/// Count, mean and spread of a sample, mergeable without loss when the mean dwarfs the spread.
struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;  ///< the sum of squared deviations from the mean

  /// Of the finite values.
  static Moments of(std::span<const double> values);
  void merge(const Moments& other);

  /// With divisor count - 1. For a single value it is zero, or NaN where `squares` says that it is unknown.
  double deviation() const;
  double standard_error() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(count, mean, squares);
  }
};

/// The 5%, 50% and 95% quantiles of the finite values, interpolated linearly. Reorders the values.
std::array<double, 3> band_quantiles(std::span<double> values);

/// The t that Student's distribution exceeds with probability `tail`.
double student_threshold(double tail, double degrees_of_freedom);

/// The slope of the weighted least-squares line through (x, y).
double fitted_slope(const Vector& x, const Vector& y, const Vector& weights);

/// An estimate with its 95% interval.
struct Estimate {
  double fitted = not_a_number;
  double low = not_a_number;
  double high = not_a_number;
};

/// Applies `statistic` to a curve of means, with a jackknife interval from independent groups of paths.
/// `sums` and `counts` have a row for each point of the curve and a column for each group.
Estimate jackknife(const Matrix& sums, const Matrix& counts,
                   const std::function<double(const Vector&)>& statistic);

}  // namespace mirrorflow
