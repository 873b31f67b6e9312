#include <mirrorflow/sde/accuracy/pilot.hpp>
#include <mirrorflow/sde/observer.hpp>

#include <cmath>
#include <numbers>

namespace mirrorflow {

namespace {

/// A method less its state columns, which a pilot would keep for every path.
class QuantitiesOnly final : public Watched {
 public:
  explicit QuantitiesOnly(const std::shared_ptr<const Method>& method)
      : Watched(method, {}), strider_(method->strider()) {}

  const Strider* strider() const override { return strider_; }

  Outputs outputs() const override {
    Outputs names = Watched::outputs();
    names.state.clear();
    return names;
  }
  void write_state(const MethodState& /*state*/, TileOut /*out*/) const override {}

 private:
  const Strider* strider_;
};

class UnevenIntegration final : public Integration {
 public:
  using Integration::Integration;

  void start(double t0, Index width, MethodState& state) const override {
    Integration::start(t0, width, state);
    state.tiles.resize(3, Tile::Zero(width, sde().noise().drivers));
    state.numbers = {not_a_number, 0};  // when the substep that waits began, and ended
  }

  /// The first substep of a pair only keeps its noise. The difference of the two increments is a normal that
  /// is independent of their sum, and bridges the path to the cut.
  void advance(const Step& step, MethodState& state) const override {
    Tile& first = state.tiles[1];
    Tile& area = state.tiles[2];
    const double begin = std::exchange(state.numbers[0], not_a_number);
    if (step.is_piece && !std::isnan(begin))
      Integration::advance(
          {begin, state.numbers[1], step.number - 1, {state.numbers[1] - begin, first, area}}, state);
    if (step.is_piece || (step.number % 2 == 0 && std::isnan(begin)))
      return Integration::advance(step, state);
    if (step.number % 2 == 1) {
      first = step.noise.values;
      if (uses_area()) area = step.noise.area;
      state.numbers = {step.time, step.end};
      return;
    }
    const double length = step.end - begin;
    const double turn = static_cast<double>(step.number / 2 % 1'000'003) * std::numbers::phi;
    const double share = 0.3 + 0.4 * (turn - std::floor(turn));
    const double cut = begin + share * length;
    Scratch second(first);
    second = first + step.noise.values;
    first = share * second + std::sqrt(share * (1 - share)) * (first - step.noise.values);
    second -= first;
    area *= std::sqrt(2 * share);
    Integration::advance({begin, cut, step.number - 1, {share * length, first, area}}, state);
    if (uses_area()) area = std::sqrt(2 - 2 * share) * step.noise.area;
    Integration::advance({cut, step.end, step.number, {(1 - share) * length, second, area}}, state);
  }
};

std::shared_ptr<const Sde> shared_sde(const std::shared_ptr<const Method>& method) {
  return {method, &method->sde()};
}

}  // namespace

double counted_work(const Entry& entry, const Plan& plan) {
  const Sde& sde = entry.method->sde();
  const Integrator* integrator = entry.method->integrator();
  Plan alone{.entries = {{entry.name, entry.method}}, .paths = plan.paths};
  return std::ldexp(static_cast<double>(plan.grid.steps), entry.level) *
         static_cast<double>(alone.tile_count()) * sde.work(alone.tile_width()) *
         (integrator == nullptr ? 1 : integrator->effort(sde));
}

Index pilot_paths_for(const Sde& sde) {
  constexpr Index many_states = 32;
  if (sde.noise().kind == NoiseKind::none) return 1;
  return sde.initial_state().size() < many_states ? sde.pilot_paths()
                                                  : std::min<Index>(sde.pilot_paths(), 32);
}

std::shared_ptr<const Method> with_integrator(const std::shared_ptr<const Method>& method,
                                              std::shared_ptr<const Integrator> integrator) {
  return integrate(shared_sde(method), std::move(integrator));
}

std::shared_ptr<const Method> witness_of(const std::shared_ptr<const Method>& method) {
  // Under multiplicative noise Heun's weak error is of first order, like Euler's.
  const bool diagonal = method->sde().noise().kind == NoiseKind::diagonal;
  return std::make_shared<UnevenIntegration>(shared_sde(method),
                                             diagonal ? stochastic_runge_kutta() : heun());
}

Eigen::ArrayXd Sample::at(Index quantity, Index save) const {
  return Eigen::ArrayXd::NullaryExpr(std::ssize(paths),
                                     [&](Index path) { return paths[path](quantity, save); });
}

std::vector<Sample> samples_of(const std::vector<Entry>& entries, Plan pilot, const Runner& runner,
                               const std::string& stage) {
  pilot.entries.clear();
  for (const Entry& entry : entries)
    pilot.entries.push_back({entry.name, std::make_shared<QuantitiesOnly>(entry.method), entry.level});
  pilot.keep_paths = pilot.paths;
  pilot.quantiles = false;
  std::vector<Sample> samples;
  for (MethodResults& results : runner(pilot, stage).methods) {
    const Incident* failed = results.incident(incident::failed);
    samples.push_back({std::move(results.kept), failed == nullptr ? Incident{} : *failed});
  }
  return samples;
}

Moments paired_difference(const Eigen::ArrayXd& first, const Eigen::ArrayXd& second) {
  const Index count = std::min(first.size(), second.size());
  const Eigen::ArrayXd differences = first.head(count) - second.head(count);
  return Moments::of({differences.data(), static_cast<std::size_t>(count)});
}

}  // namespace mirrorflow
