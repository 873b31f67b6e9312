#include <mirrorflow/discretize/tuning.hpp>
#include <mirrorflow/lib/problem.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

constexpr Index trial_paths = 32;

/// A pattern search on the logarithms of the constants. All trials share their noise, so the search sees a
/// smooth surface.
class Search {
 public:
  using Score = std::function<double(const Vector&, int trial)>;
  Search(Index size, Score score) : score_(std::move(score)), best_(Vector::Zero(size)) {}

  void run(std::optional<Index> dispensable) {
    // All constants together first: the start may be unstable, or far too cautious.
    for (const int power : {0, -2, 2, -4, 4, -6, 6, -9, 9, -13, 13})
      improves(Vector::Constant(best_.size(), power), 0);
    // One constant at a time too, before the search is given up: their ratio may be what matters.
    for (Index i = 0; is_flat() && best_.size() > 1 && i < best_.size(); ++i)
      improves(Vector::Unit(best_.size(), i));
    if (is_flat()) return;
    // Where either of two terms can carry a sum, the valley has two arms, and a descent finds only one.
    for (int power = 0; dispensable && power <= 8; ++power) {
      Vector point = Vector::Zero(best_.size());
      point[0] = 1.5 * power;
      point[*dispensable] = -8;
      improves(point);
    }
    std::vector<Vector> moves;
    for (Index i = 0; i < best_.size(); ++i) moves.emplace_back(Vector::Unit(best_.size(), i));
    // Valleys run along the trade of one constant for another.
    for (Index i = 0; i < best_.size(); ++i) {
      for (Index j = 0; j < i; ++j) moves.emplace_back(moves[i] - moves[j]);
    }
    for (double stride = 3; trials_ < tuning_trials && stride > 1e-12;) {
      bool moved = false;
      for (const Vector& move : moves) {
        if (follow(stride * move) || follow(-stride * move)) moved = true;
      }
      if (!moved || stride > 1) stride /= 2;
    }
  }

  const Vector& best() const { return best_; }
  double best_score() const { return best_score_; }
  /// Whether every trial had one finite score.
  bool is_flat() const { return !varied_ && std::isfinite(best_score_); }

 private:
  bool follow(const Vector& move) {
    int steps = 0;
    while (improves(best_ + std::ldexp(1.0, std::max(0, steps - 1)) * move)) ++steps;
    return steps > 0;
  }

  /// The least gain keeps a constant that has stopped mattering from using up the trials.
  bool improves(const Vector& wanted, double least_gain = 1e-3) {
    const double limit = std::log2(tuning_range);
    const Vector point = wanted.cwiseMax(-limit).cwiseMin(limit);
    if (trials_ >= tuning_trials || std::ranges::find(tried_, point) != tried_.end()) return false;
    tried_.push_back(point);
    const double score = score_(point, ++trials_);
    varied_ = varied_ || (trials_ > 1 && score != best_score_);
    if (!(score < best_score_ * (1 - least_gain))) return false;
    best_ = point;
    best_score_ = score;
    return true;
  }

  Score score_;
  Vector best_;
  double best_score_ = infinity;
  std::vector<Vector> tried_;
  int trials_ = 0;
  bool varied_ = false;
};

}  // namespace

Tuning tune(const std::vector<double>& start, std::optional<Index> dispensable,
            const std::function<Entry(const std::vector<double>&)>& make, const Plan& plan,
            const Runner& runner) {
  if (const Problem* problem = make(start).method->sde().problem_if_any())
    problem->need_optimum("tuning, which lowers the gap,");
  const auto constants_at = [&](const Vector& logarithms) {
    std::vector<double> constants = start;
    for (Index i = 0; i < logarithms.size(); ++i) constants[i] *= std::exp2(logarithms[i]);
    return constants;
  };
  Search search(std::ssize(start), [&](const Vector& logarithms, int number) {
    // The top bit is out of reach of an experiment file, so these paths are never the reported ones.
    Plan trial{.entries = {make(constants_at(logarithms))},
               .grid = plan.grid,
               .saves = {{plan.grid.steps, plan.grid.end}},
               .seed = plan.seed ^ (std::uint64_t{1} << 63),
               .quantiles = false};
    if (trial.entries[0].method->sde().noise().kind != NoiseKind::none) trial.paths = trial_paths;
    const Results results =
        runner(trial, fmt::format("tuning {}: trial {} of {}", trial.entries[0].name, number, tuning_trials));
    return results.methods[0].failed_paths() > 0 ? infinity
                                                 : std::abs(results.methods[0].last(Role::gap).mean);
  });
  search.run(dispensable);
  Tuning tuning{constants_at(search.best()), {}, search.best_score(), !search.is_flat()};
  for (const double logarithm : search.best())
    tuning.at_edge.push_back(std::abs(logarithm) >= std::log2(tuning_range) - 1);
  return tuning;
}

}  // namespace mirrorflow
