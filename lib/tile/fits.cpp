#include <mirrorflow/lib/tile/statistics.hpp>

#include <boost/math/distributions/students_t.hpp>

#include <cmath>

namespace mirrorflow {

double student_threshold(double tail, double degrees_of_freedom) {
  return quantile(complement(boost::math::students_t(degrees_of_freedom), tail));
}

double fitted_slope(const Vector& x, const Vector& y, const Vector& weights) {
  const Eigen::ArrayXd centred = x.array() - x.dot(weights) / weights.sum();
  return (weights.array() * centred * y.array()).sum() / (weights.array() * centred.square()).sum();
}

Estimate jackknife(const Matrix& sums, const Matrix& counts,
                   const std::function<double(const Vector&)>& statistic) {
  const Vector sum = sums.rowwise().sum();
  const Vector count = counts.rowwise().sum();
  Estimate estimate{.fitted = statistic(sum.cwiseQuotient(count))};
  std::vector<double> without_one;
  for (Index group = 0; group < sums.cols(); ++group) {
    if (counts.col(group).sum() == 0) continue;
    without_one.push_back(statistic((sum - sums.col(group)).cwiseQuotient(count - counts.col(group))));
  }
  const Moments spread = Moments::of(without_one);
  if (spread.count < 2 || spread.count < static_cast<double>(without_one.size())) return estimate;
  const double error = std::sqrt(spread.squares * (spread.count - 1) / spread.count);
  const double margin = student_threshold(0.025, spread.count - 1) * error;
  estimate.low = estimate.fitted - margin;
  estimate.high = estimate.fitted + margin;
  return estimate;
}

}  // namespace mirrorflow
