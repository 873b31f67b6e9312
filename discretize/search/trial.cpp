#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/search/trial.hpp>
#include <mirrorflow/lib/tile/statistics.hpp>

namespace mirrorflow {
namespace {

/// In standard errors. A search examines a few dozen states, and the second sample alone raises a false alarm
/// less than once in a million.
constexpr double suspicion = 3;
constexpr double conviction = 5;
constexpr int most_batches = 8;

std::shared_ptr<const Inequality> inequality_of(const Subject& subject) {
  if (subject.claim == nullptr) return allowance_inequality(subject.method, subject.resolution);
  return (subject.is_discrete() ? step_inequality : generator_inequality)(subject.method, *subject.claim,
                                                                          subject.resolution);
}

}  // namespace

Trial::Trial(const Subject& subject)
    : subject_(subject),
      inequality_(inequality_of(subject)),
      noise_values_(static_cast<Index>(std::clamp(1e6 / subject.sde().work(32), 8.0, 64.0))),
      stream_(subject.seed, 0, 1, Purpose::probing) {}

double Trial::steps() const {
  if (subject_.is_in_the_mean()) {
    RandomStreams stream = stream_;
    return 1 +
           static_cast<double>(draw_noise_rule(subject_.sde(), 1, noise_values_, stream).weights.size()) / 2;
  }
  if (!subject_.is_discrete()) return 1 + static_cast<double>(subject_.sde().noise().drivers) / 4;
  const Scheme* scheme = scheme_of(subject_.method);
  return scheme != nullptr && scheme->is_implicit() ? 20 : 2;
}

Margins Trial::margins(Situation& situation, TileIn noise, bool with_rounding) const {
  const Tile before = subject_.premises.are_any() ? subject_.method.position(situation.state) : Tile();
  Margins found =
      inequality_->test(subject_.step_from(situation.step, noise), situation.state, with_rounding);
  Lanes outside =
      (found.excess.isFinite() && found.size.isFinite()).select(0.0, Lanes::Ones(found.size.size()));
  if (subject_.premises.are_any())
    outside += subject_.premises.fail(points_of_step(subject_.method, before, situation.state));
  found.excess = (outside > 0).select(not_a_number, found.excess);
  return found;
}

/// With one rule for all lanes, or one for each.
Margins Trial::mean_margins(const Situation& situation, const std::vector<NoiseRule>& rules) const {
  constexpr Index values_with_rounding = 3;
  const Index width = situation.state.live;
  Margins mean{Lanes::Zero(width), Lanes::Zero(width), Lanes::Zero(width)};
  Lanes weights(width);
  Lanes total = Lanes::Zero(width);
  Tile noise(width, rules[0].draws.rows());
  Situation trial;
  for (Index value = 0; value < rules[0].weights.size(); ++value) {
    for (Index lane = 0; lane < width; ++lane) {
      const NoiseRule& rule = rules[rules.size() == 1 ? 0 : lane];
      noise.row(lane) = rule.draws.col(value);
      weights[lane] = rule.weights[value];
    }
    trial = situation;
    const Margins found = margins(trial, noise, value < values_with_rounding);
    mean.excess += weights * found.excess;
    mean.size += weights.abs() * found.size;
    mean.rounding = mean.rounding.max(found.rounding);
    total += weights.abs();
  }
  return {mean.excess, total * mean.rounding, mean.size / total};
}

Lanes Trial::threshold(const Margins& found) const {
  // The premises have their slack, and the Hessian of a function that is not a formula comes from
  // differences.
  const bool is_rough =
      subject_.premises.are_any() || (subject_.problem() != nullptr && !subject_.problem()->is_certified());
  return 4 * found.rounding + (is_rough ? 1e-6 : 1e-11) * found.size;
}

Lanes Trial::heights(const Situation& situation) {
  Situation trial = situation;
  const Margins found =
      subject_.is_in_the_mean()
          ? mean_margins(situation,
                         {draw_noise_rule(subject_.sde(), subject_.grid.step_size, noise_values_, stream_)})
          : margins(trial, situation.noise, true);
  return (found.excess - threshold(found)) / (found.size + threshold(found));
}

Finding Trial::examine(const std::function<Lanes(const Measure&)>& near) const {
  // A stream of its own, so that a run from this state finds the same.
  RandomStreams stream(subject_.seed, 1, 1, Purpose::probing);
  const Index values = subject_.sde().noise().kind == NoiseKind::sampled ? 8 * noise_values_ : 64;
  double least = 0;
  Index asked = 0;
  const auto sample = [&] {
    const Lanes excesses = near([&](Situation& situation) -> Lanes {
      std::vector<NoiseRule> rules;
      for (Index lane = 0; subject_.is_in_the_mean() && lane < situation.state.live; ++lane)
        rules.push_back(draw_noise_rule(subject_.sde(), subject_.grid.step_size, values, stream));
      const Margins found =
          rules.empty() ? margins(situation, situation.noise, true) : mean_margins(situation, rules);
      least = std::max(least, found.excess.isNaN().select(0.0, threshold(found)).maxCoeff());
      return found.excess;
    });
    asked += excesses.size();
    return Moments::of({excesses.data(), static_cast<std::size_t>(excesses.size())});
  };
  Moments first = sample();
  // A mean that leaves out some values of the noise is no mean.
  const auto is_whole = [&](double count) {
    return (subject_.is_in_the_mean() ? count : 2 * count) >= static_cast<double>(asked);
  };
  if (!is_whole(first.count)) return {};
  if (!subject_.is_in_the_mean() || first.deviation() <= least + 1e-8 * std::abs(first.mean)) {
    const double resolution = least + 8 * first.deviation();
    return {first.mean > resolution, first.mean, 0, resolution};
  }
  const auto score = [&](const Moments& found) { return (found.mean - least) / found.standard_error(); };
  int batches = 1;
  for (; batches < most_batches && score(first) > 1 && score(first) < conviction; ++batches)
    first.merge(sample());
  Moments second;
  for (int batch = 0; score(first) > suspicion && batch < 4 * batches; ++batch) second.merge(sample());
  if (!is_whole(first.count + second.count)) return {};
  const Moments& last = second.count > 0 ? second : first;
  const double finest_error = first.deviation() / std::sqrt(most_batches * first.count / batches);
  return {second.count > 0 && score(second) > conviction, last.mean, last.standard_error(),
          least + std::max(conviction * finest_error, suspicion * first.standard_error())};
}

}  // namespace mirrorflow
