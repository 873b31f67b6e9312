#include <mirrorflow/discretize/verify/trend.hpp>

#include <fmt/format.h>

#include <numbers>

namespace mirrorflow {
namespace {

/// The windows of a stretch, joined into a few of about equal width.
struct Bins {
  Matrix shares;  // of each window in each bin's mean
  Vector log_times;
  Vector widths;
};

Bins bins_of(const Trend& trend, const LateStretch& stretch) {
  constexpr Index count = 8;
  const double last = std::log(trend.end() / stretch.before);
  const double length = std::log(stretch.span);
  Matrix shares = Matrix::Zero(count, std::ssize(trend.windows));
  Vector log_times(shares.cols());
  for (Index k = 0; k < shares.cols(); ++k) {
    log_times[k] = trend.windows[k].log_time;
    const double place = (last - log_times[k]) / length;
    if (place >= -1e-9 && place <= 1)
      shares(std::clamp<Index>(static_cast<Index>(place * count), 0, count - 1), k) = trend.windows[k].width;
  }
  Index filled = 0;
  Vector widths(count);
  for (Index bin = 0; bin < count; ++bin) {
    widths[filled] = shares.row(bin).sum();
    if (widths[filled] == 0) continue;
    shares.row(filled) = shares.row(bin) / widths[filled];
    ++filled;
  }
  shares.conservativeResize(filled, Eigen::NoChange);
  return {shares, shares.lazyProduct(log_times), widths.head(filled) / widths.head(filled).sum()};
}

}  // namespace

void Trend::add(double from, double to, double step, const Eigen::RowVectorXd& own_sums,
                const Eigen::RowVectorXd& own_counts) {
  if (!(from > 0)) return;
  windows.push_back({std::log(std::min(from + step, to) * to) / 2, std::log(to / from), to});
  for (auto [table, row] : {std::pair{&sums, &own_sums}, {&counts, &own_counts}}) {
    table->conservativeResize(std::ssize(windows), row->size());
    table->bottomRows(1) = *row;
  }
}

void Trend::add(double from, double to, double step, double mean) {
  add(from, to, step, Eigen::RowVectorXd::Constant(1, mean), Eigen::RowVectorXd::Ones(1));
}

Trend trend_of(const Evidence& evidence, const std::string& grouped) {
  const auto& [sums, counts] = evidence.means().groups.at(grouped);
  const double step = std::ldexp(evidence.plan.grid.step_size, -evidence.entry.level);
  const Index groups = evidence.is_noisy() ? sums.cols() : 1;
  Trend trend;
  for (Index k = 1; k < sums.rows(); ++k)
    trend.add(evidence.time(k - 1), evidence.time(k), step, sums.row(k).head(groups),
              counts.row(k).head(groups));
  return trend;
}

std::string Curve::text() const {
  if (slope.low == slope.high) return fmt::format("t^{:.2f}", slope.fitted);
  return fmt::format("t^{:.2f} (95%: {:.2f} to {:.2f})", slope.fitted, slope.low, slope.high);
}

Curve fitted_curve(const Trend& trend, const LateStretch& stretch) {
  // A bend must stand this far out of its 95% interval, since each one that is found asks for a longer run.
  constexpr double bend_margin = 1.7;
  const Bins bins = bins_of(trend, stretch);
  const Index count = bins.widths.size();
  if (count < 3) return {};
  const auto inner = [&](const Vector& a, const Vector& b) { return bins.widths.dot(a.cwiseProduct(b)); };
  const Vector line = bins.log_times.array() - bins.widths.dot(bins.log_times);
  Vector bow = line.cwiseAbs2();
  bow = (bow - inner(bow, line) / inner(line, line) * line).array() - bins.widths.dot(bow);
  const auto heights = [&](const Vector& means) -> Vector {
    const Vector used = (bins.shares.colwise().sum().transpose().array() > 0).select(means, 0.0);
    return bins.shares.lazyProduct(used).unaryExpr(
        [&](double mean) { return std::log(std::max(mean, stretch.floor)); });
  };
  const auto along = [&](const Vector& shape) {
    Estimate found = jackknife(trend.sums, trend.counts, [&](const Vector& means) {
      return inner(heights(means), shape) / inner(shape, shape);
    });
    if (trend.sums.cols() == 1) found.low = found.high = found.fitted;
    return found;
  };
  const Estimate slope = along(line);
  const Estimate arch = along(bow);
  if (!std::isfinite(slope.low)) return {};
  Vector rest = heights(trend.means()) - slope.fitted * line - arch.fitted * bow;
  rest.array() -= bins.widths.dot(rest);
  const auto freedom = static_cast<double>(count - 3);
  const double scatter =
      count > 3 ? student_threshold(0.025, freedom) * std::sqrt(inner(rest, rest) / freedom) : 0;
  const auto reach = [&](const Estimate& estimate, const Vector& shape) {
    return std::max(estimate.high - estimate.fitted, (scatter + 1e-12) / std::sqrt(inner(shape, shape)));
  };
  return {slope, reach(slope, line),
          std::abs(arch.fitted) > bend_margin * reach(arch, bow) ? arch.fitted * std::numbers::ln10 : 0};
}

double late_slope_of(const SavePoints& times, const Vector& values) {
  Trend trend;
  for (Index k = 1; k < values.size(); ++k) trend.add(times[k - 1].time, times[k].time, infinity, values[k]);
  return fitted_curve(trend).slope.fitted;
}

}  // namespace mirrorflow
