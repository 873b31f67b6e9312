#pragma once

#include <mirrorflow/apps/report/figure.hpp>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

struct Range {
  double low = infinity;
  double high = -infinity;

  void include(const std::vector<double>& values) {
    for (const double value : values) {
      if (!std::isfinite(value)) continue;
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }

  /// A point far outside is moved closer, since gnuplot's own clipping overflows.
  double near(double value, bool logarithmic) const {
    return logarithmic ? value : std::clamp(value, low - 10 * (high - low), high + 10 * (high - low));
  }

  Range padded(bool logarithmic, double share) const {
    if (logarithmic) {
      const double factor =
          high > 1.5 * low ? std::exp(share * std::min(std::log(high) - std::log(low), 100.0)) : 1.5;
      return {low / factor, high * factor};
    }
    const double margin = high - low > 1e-9 * std::abs(high)
                              ? share * (high - low)
                              : std::max(1e-3 * std::abs(high), high == 0 ? 1.0 : 0.0);
    return {low - margin, high + margin};
  }
};

/// What the panel shows of x and of y.
std::array<Range, 2> view_of(const Panel& panel);

/// Each as gnuplot takes it: a label and a place.
std::vector<std::string> logarithmic_tics(Range range);

/// Drops the points that its axes cannot show, and the panels and figures that are then empty.
void prune(std::vector<Figure>& figures);

}  // namespace mirrorflow
