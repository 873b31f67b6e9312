#include <mirrorflow/sde/accuracy/discrepancy.hpp>

#include <algorithm>
#include <cmath>
#include <map>

namespace mirrorflow {

namespace {

constexpr double relative_tolerance = 0.01;
/// A quantity or a spread this far below its company is lost in rounding.
constexpr double rounding_share = 1e-10;
/// Times by quantities, which a pilot keeps for each path.
constexpr Index most_own_values = 2048;
constexpr Index most_asked_values = 8192;

Moments moments_of(const Eigen::ArrayXd& values) {
  return Moments::of({values.data(), static_cast<std::size_t>(values.size())});
}

/// One statistic at one time, as a mean over the paths that both samples have.
struct Cell {
  Moments first;
  Moments second;
  Moments difference;

  Cell(const Eigen::ArrayXd& a, const Eigen::ArrayXd& b)
      : first(moments_of(a)), second(moments_of(b)), difference(paired_difference(a, b)) {}
};

/// A statistic over the times.
using Curve = std::vector<Cell>;

double mean_square(const Moments& moments) {
  return moments.mean * moments.mean + moments.squares / moments.count;
}
double plain_mean(const Moments& moments) { return moments.mean; }

/// The mean of `measure` over the chosen times, for each sample.
std::array<double, 2> averages(const Curve& curve, const std::vector<bool>& chosen,
                               double (*measure)(const Moments&)) {
  std::array<double, 2> sums{};
  double count = 0;
  for (std::size_t k = 0; k < curve.size(); ++k) {
    if (!chosen[k] || curve[k].difference.count == 0) continue;
    sums[0] += measure(curve[k].first);
    sums[1] += measure(curve[k].second);
    ++count;
  }
  return {sums[0] / std::max(count, 1.0), sums[1] / std::max(count, 1.0)};
}

/// The smaller, since a sample that has blown up must not excuse itself.
double smaller(const std::array<double, 2>& sizes) { return std::fmin(sizes[0], sizes[1]); }

/// The largest mean at a time and its neighbours, so that a curve that touches zero does not ask for no
/// error.
double local_size(const Curve& curve, const std::vector<bool>& chosen, Index k) {
  std::array<double, 2> sizes{};
  for (const Index way : {-1, 1}) {
    for (Index j = k, taken = 0; j >= 0 && j < std::ssize(curve) && taken < 2; j += way) {
      if (!chosen[j]) continue;
      sizes = {std::max(sizes[0], std::abs(curve[j].first.mean)),
               std::max(sizes[1], std::abs(curve[j].second.mean))};
      ++taken;
    }
  }
  return smaller(sizes);
}

struct Curves {
  Curve means;
  Curve variances;
};

Curves curves_of(const Sample& sample, const Sample& other, Index quantity) {
  Curves curves;
  const Index paths = std::min(std::ssize(sample.paths), std::ssize(other.paths));
  for (Index save = 0; save < sample.paths[0].cols(); ++save) {
    Eigen::ArrayXd a = sample.at(quantity, save).head(paths);
    Eigen::ArrayXd b = other.at(quantity, save).head(paths);
    const auto both = (a.isFinite() && b.isFinite()).eval();
    a = both.select(a, not_a_number);
    b = both.select(b, not_a_number);
    const Cell& mean = curves.means.emplace_back(a, b);
    curves.variances.emplace_back((a - mean.first.mean).square(), (b - mean.second.mean).square());
  }
  return curves;
}

}  // namespace

Yardstick::Yardstick(const Method& method, const Plan& full)
    : outputs_(method.outputs()),
      gap_(method.sde().outputs().column(Role::gap)),
      negligible_(method.sde().negligible_size()),
      // With few paths the standard error is large, but each path should still be a good solution.
      paths_(static_cast<double>(std::max<Index>(full.paths, 256))) {
  const Index quantities = std::ssize(outputs_.quantities);
  const bool falls = gap_ >= 0;
  struct Viewed {
    SavePoint point;
    bool own = false;
    bool asked = false;
  };
  std::map<double, Viewed> watched;
  const auto at_step = [&](Index step) -> Viewed& {
    return watched.try_emplace(full.grid.time(step), Viewed{{step, full.grid.time(step)}}).first->second;
  };
  const Index count = std::clamp<Index>(most_own_values / quantities, 8, falls ? 16 : 200);
  for (const SavePoint& save : spaced_saves(full.grid, count, falls && full.grid.start > 0))
    at_step(save.step).own = true;
  // Errors that die out, as in a stiff transient, show only in the first steps.
  for (Index step = 1; step < std::min<Index>(full.grid.steps, 32); step *= 5) at_step(step).own = true;
  const Index saves = std::ssize(full.saves);
  const Index stride = falls ? saves : 1 + saves * quantities / most_asked_values;
  for (Index k = saves - 1; k >= 0; k -= stride) {
    const SavePoint& save = full.saves[k];
    (save.between_steps ? watched.try_emplace(save.time, Viewed{save}).first->second : at_step(save.step))
        .asked = true;
  }
  for (const auto& [time, place] : watched) {
    if (place.asked || saves == 0) last_save_ = std::ssize(times_);
    times_.push_back(place.point);
    own_.push_back(place.own);
    asked_.push_back(place.asked);
  }
}

struct Yardstick::Statistic {
  Index quantity;
  const Curve& curve;
  double own_size;
  double asked_size;
  double floor;
  bool falls;
  bool vanishes;
};

void Yardstick::judge(const Statistic& statistic, const Discrepancy& before, Discrepancy& found) const {
  for (std::size_t k = 0; k < times_.size(); ++k) {
    const Cell& cell = statistic.curve[k];
    const std::size_t place = found.by_chance.size();
    double& carried = found.by_chance.emplace_back(infinity);
    if (cell.difference.count == 0) continue;
    const double sampling =
        std::fmin(cell.first.deviation(), cell.second.deviation()) / (2 * std::sqrt(paths_));
    const auto allowed = [&](double size) {
      return std::max({relative_tolerance * size, sampling, statistic.floor});
    };
    const double unit =
        allowed(statistic.falls
                    ? std::min(statistic.own_size, local_size(statistic.curve, own_, static_cast<Index>(k)))
                    : statistic.own_size);
    const double change = std::abs(cell.difference.mean);
    const double chance = cell.difference.standard_error();
    const bool finite = std::isfinite(change + chance);
    const double certain = finite ? change - 4 * chance : infinity;
    double bound = finite ? std::max(change, 2.5 * chance) : infinity;
    const double halved = place < before.by_chance.size() ? before.by_chance[place] / 2 : infinity;
    if (std::isfinite(halved) ? certain <= halved : certain <= 0 && bound < most_by_chance * unit)
      carried = bound = std::min(bound, halved);
    // A time between steps counts only by the error that sampling cannot explain.
    if (asked_[k] && !statistic.vanishes && gap_ < 0)
      found.asked =
          std::max(found.asked, (times_[k].between_steps ? certain : bound) / allowed(statistic.asked_size));
    if (!own_[k]) continue;
    found.bound = std::max(found.bound, bound / unit);
    found.certain = std::max(found.certain, certain / unit);
    if (!statistic.vanishes) found.substantial = std::max(found.substantial, bound / unit);
    if (bound > unit && times_[k].time < found.first_time) {
      found.first_time = times_[k].time;
      found.quantity = outputs_.quantities[statistic.quantity];
    }
  }
}

Discrepancy Yardstick::between(const Sample& sample, const Sample& other, const Discrepancy& before) const {
  Discrepancy found;
  const Index count = std::ssize(outputs_.quantities);
  double largest_state = 0;
  for (Index q = 0; q < count; ++q) {
    const Curves curves = curves_of(sample, other, q);
    const std::array<double, 2> squares = averages(curves.means, own_, mean_square);
    const double scale = std::sqrt(smaller(squares));
    const bool observable = q >= count - outputs_.observables;
    if (!observable) largest_state = std::max(largest_state, scale);
    const double asked_scale = std::sqrt(smaller(averages(curves.means, asked_, mean_square)));
    found.allowed.push_back(relative_tolerance * std::max(asked_scale, rounding_share * scale));
    judge(
        {.quantity = q,
         .curve = curves.means,
         .own_size = scale,
         .asked_size = asked_scale,
         .floor = std::max({negligible_, 1e-12 * scale, 1e-300}),
         .falls = q == gap_,
         .vanishes = observable && (squares[1] < 0.6 * squares[0] || scale < rounding_share * largest_state)},
        before, found);
    const Moments& last = curves.means[last_save_].difference;
    const double bound = found.by_chance[found.by_chance.size() - times_.size() + last_save_];
    found.errors.push_back(last.count > 0 ? std::min(bound, std::hypot(last.mean, last.standard_error()))
                                          : not_a_number);
    // The variance of an observable, or of a gap, rests on a few paths.
    if (observable || gap_ >= 0) continue;
    const std::array<double, 2> variances = averages(curves.variances, own_, plain_mean);
    judge({.quantity = q,
           .curve = curves.variances,
           .own_size = 2 * smaller(variances),
           .asked_size = 2 * smaller(averages(curves.variances, asked_, plain_mean)),
           .floor = std::max(std::pow(rounding_share * scale, 2), 1e-300),
           .falls = false,
           .vanishes =
               variances[1] < 0.6 * variances[0] && variances[1] < std::pow(relative_tolerance * scale, 2)},
          before, found);
  }
  return found;
}

}  // namespace mirrorflow
