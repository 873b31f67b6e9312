#include <mirrorflow/lib/tile/statistics.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace mirrorflow {

namespace {

/// std::nth_element, after rounds that narrow the range without a branch: on random values it mispredicts
/// every other one.
void select(double* first, double* nth, double* last) {
  for (int round = 0; round < 24 && last - first > 8; ++round) {
    const auto [low, high] = std::minmax(*first, last[-1]);
    const double pivot = std::clamp(first[(last - first) / 2], low, high);
    double* split = first;
    for (double* at = first; at != last; ++at) {
      const double value = std::exchange(*at, *split);
      *split = value;
      split += value < pivot ? 1 : 0;
    }
    if (split == first) break;
    (nth < split ? last : first) = split;
  }
  std::nth_element(first, nth, last);
}

}  // namespace

Moments Moments::of(std::span<const double> values) {
  if (values.empty()) return {};
  const Eigen::Map<const Eigen::ArrayXd> sample(values.data(), static_cast<Index>(values.size()));
  // Measured from the first value, equal values have exactly their own mean and no spread.
  const double mean = sample[0] + (sample - sample[0]).mean();
  if (std::isfinite(mean)) return {static_cast<double>(sample.size()), mean, (sample - mean).square().sum()};
  Moments moments;
  for (const double value : values) {
    if (std::isfinite(value)) moments.merge({1, value, 0});
  }
  return moments;
}

void Moments::merge(const Moments& other) {
  if (other.count == 0) return;
  if (count == 0) {
    *this = other;
    return;
  }
  const double share = other.count / (count + other.count);
  const double shift = other.mean - mean;
  squares += other.squares + shift * shift * count * share;
  mean += shift * share;
  count += other.count;
}

double Moments::deviation() const { return count > 1 ? std::sqrt(squares / (count - 1)) : squares; }

double Moments::standard_error() const { return count > 1 ? deviation() / std::sqrt(count) : squares; }

std::array<double, 3> band_quantiles(std::span<double> values) {
  double* const begin = values.data();
  double* const end =
      std::partition(begin, begin + values.size(), [](double value) { return std::isfinite(value); });
  if (begin == end) return {not_a_number, not_a_number, not_a_number};
  std::array<double, 3> quantiles{0.05, 0.5, 0.95};
  auto unsorted = begin;
  for (double& quantile : quantiles) {
    const double rank = quantile * static_cast<double>(end - begin - 1);
    const auto below = begin + static_cast<Index>(rank);
    select(unsorted, below, end);
    const double above =
        below + 1 == end ? *below : Eigen::ArrayXd::Map(below + 1, end - below - 1).minCoeff();
    quantile = std::lerp(*below, above, rank - std::floor(rank));
    unsorted = below;
  }
  return quantiles;
}

}  // namespace mirrorflow
