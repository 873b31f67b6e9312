#include <mirrorflow/discretize/observers/window_means.hpp>
#include <mirrorflow/discretize/verify/late_means.hpp>
#include <mirrorflow/sde/integrator.hpp>

#include <fmt/format.h>

namespace mirrorflow {

double rounding_level(const Evidence& evidence, const Resolution& resolution) {
  const Problem& problem = *evidence.entry.method->sde().problem_if_any();
  // A point stands still once a step would move it by less than its last bit, which happens sooner as steps
  // shrink.
  const Integrator* integrator = evidence.entry.method->integrator();
  const double solver = integrator == nullptr ? 1e-13 : integrator->tolerance();
  const double error =
      10 * solver + epsilon * static_cast<double>(16 + (evidence.plan.grid.steps << evidence.entry.level));
  // Those are the last bits of the point itself, which may have stalled far short of a distant optimum.
  const double reached = std::max(evidence.means().last("_length").mean, problem.start().norm());
  const double optimum = problem.optimum().norm();
  return resolution.gap + evidence.means().last("_gap_error").mean +
         problem.gap_resolution(reached < optimum ? error * reached / optimum : error);
}

bool has_converged(const Evidence& evidence, const std::string& gap, const Resolution& resolution) {
  const Problem& problem = *evidence.entry.method->sde().problem_if_any();
  const double level = rounding_level(evidence, resolution);
  // By convexity, that is how far f can lie below its value at an optimum that is not exact.
  const double below =
      problem.optimality_residual() * std::max(std::sqrt(evidence.means().last("_squared_distance").mean),
                                               problem.geometry().is_projection() ? 0.0 : 1.0);
  return std::ranges::all_of(std::array{gap, window_mean_of(gap)}, [&](const std::string& name) {
    const Moments& end = evidence.means().last(name);
    return end.count > 0 && end.mean <= level && end.mean >= -level - 2 * below;
  });
}

double remaining_condition(const Evidence& evidence) {
  const Problem& problem = *evidence.entry.method->sde().problem_if_any();
  if (!problem.has_smoothness()) return not_a_number;
  return problem.smoothness() * evidence.means().last("_squared_distance").mean /
         (2 * evidence.means().last(Role::gap).mean);
}

bool few_paths_carry(const Moments& moments) {
  // The square of a normal number has 2.
  const double relative_variance = std::pow(moments.deviation() / moments.mean, 2);
  return relative_variance > std::max(8.0, std::sqrt(moments.count) / 2);
}

std::optional<double> spread_of_rare_paths(const Evidence& evidence, const std::string& quantity,
                                           double floor) {
  constexpr std::size_t looks = 12;
  if (!evidence.is_noisy()) return std::nullopt;
  const Statistics& means = evidence.means();
  std::size_t last = 0;
  double highest = -infinity;
  for (std::size_t k = 0; k < evidence.plan.inspections.size(); ++k) {
    const Moments& logs = means.at(k, "_log");
    if (logs.count == 0 || !(logs.mean > std::log(1e6 * floor))) continue;
    last = k;
    highest = std::max(highest, logs.mean);
  }
  std::size_t carried = 0;
  for (std::size_t back = 0; back < std::min(looks, last); ++back)
    carried += few_paths_carry(means.at(last - back, quantity)) ? 1 : 0;
  // A log-normal mean lies half the variance of the logarithm above the typical path.
  const Moments& logs = means.at(last, "_log");
  const double spread = std::pow(logs.deviation(), 2);
  return 2 * carried > looks && highest - logs.mean < std::max(20.0, 2 * spread) ? std::optional(spread)
                                                                                 : std::nullopt;
}

Estimate noise_slope(const Evidence& evidence, const std::string& quantity) {
  if (!evidence.is_noisy()) return {};
  const Trend plain = trend_of(evidence, quantity);
  const Trend squares = trend_of(evidence, "_square");
  const Index count = plain.sums.rows();
  Matrix sums(2 * count, plain.sums.cols());
  Matrix counts = sums;
  if (count == 0) return {};
  sums << plain.sums, squares.sums;
  counts << plain.counts, squares.counts;
  Trend ratio{plain.windows, Matrix(count, 1), Matrix::Ones(count, 1)};
  return jackknife(sums, counts, [&](const Vector& both) {
    const Eigen::ArrayXd mean = both.head(count);
    const Eigen::ArrayXd variance = both.tail(count).array() - mean.square();
    // Below that share, the variance is lost in the rounding of this difference.
    ratio.sums.col(0) = variance.max(1e-13 * mean.square()) / mean;
    return fitted_curve(ratio).slope.fitted;
  });
}

Check wanting_length(const Evidence& evidence, std::string name, const std::string& detail, double factor) {
  const TimeGrid& grid = evidence.plan.grid;
  const double t1 = grid.end > 0 ? factor * grid.end : grid.start + factor * (grid.end - grid.start);
  const double steps = std::ceil((t1 - grid.start) / grid.step_size);
  return {std::move(name),
          Status::inconclusive,
          fmt::format("{}; run to t1 = {:.3g}, which at this dt is run.steps = {:.0f}", detail, t1, steps),
          not_a_number,
          {Wish::For::length, steps / static_cast<double>(grid.steps)}};
}

Check wanting_paths(const Evidence& evidence, std::string name, const std::string& detail, double factor) {
  factor = std::exp2(std::clamp(std::ceil(std::log2(factor)), 2.0, 12.0));
  return {std::move(name),
          Status::inconclusive,
          fmt::format("{}; run {:.0f} paths", detail, factor * static_cast<double>(evidence.plan.paths)),
          not_a_number,
          {Wish::For::paths, factor}};
}

Check without_slope(const Evidence& evidence, std::string name, const std::string& quantity) {
  const SavePoints& times = evidence.plan.inspections;
  if (std::isnan(late_slope_of(times, Vector::Ones(std::ssize(times)))))
    return wanting_length(evidence, std::move(name),
                          "a slope needs three or more steps between t1/10 and t1, at positive times", 100);
  return {std::move(name), Status::inconclusive,
          fmt::format("the mean of {} is not positive throughout t1/10 to t1, so its logarithm has no slope",
                      quantity)};
}

}  // namespace mirrorflow
