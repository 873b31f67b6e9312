// By Itô's lemma, dE = (-dissipation + shrinkage + ito) dt + d martingale; docs/verification.md has the
// terms. The rates are integrated along the simulated path, and the remainder is what that leaves over.

#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/observers/quadrature.hpp>
#include <mirrorflow/lib/lanewise.hpp>

namespace mirrorflow {

namespace {

class LedgeredIntegration final : public Integration {
 public:
  LedgeredIntegration(const Integration& method, const MirrorFlow& flow, const Resolution& resolution)
      : Integration(method),
        flow_(flow),
        ledger_(flow, resolution),
        precision_(std::max(256 * epsilon, integrator().tolerance())) {}

  Outputs outputs() const override {
    Outputs names = Integration::outputs();
    Ledger::append_names(names);
    return names;
  }

  void start(double t0, Index width, MethodState& state) const override {
    Integration::start(t0, width, state);
    state.tiles.resize(tiles);
    state.tiles[sums_tile] = ledger_.open(t0, width);
    state.tiles[rates_tile].resize(width, rate_columns);

    state.tiles[mirror_image_tile].resize(width, flow_.dimension());
    rates({t0, t0, 0, {0, {nullptr, 0, 0}}}, t0, flow_.weights(t0), state, state.tiles[rates_tile]);
  }

  void observe(double t, const MethodState& state, TileOut quantities) const override {
    Integration::observe(t, state, quantities);
    Scratch sums(state.tiles[sums_tile]);
    sums = state.tiles[sums_tile];
    sums.col(Ledger::remainder) = quantities.col(MirrorFlow::scaled_energy_column) -
                                  sums.col(Ledger::start_energy) + sums.col(Ledger::dissipation) -
                                  sums.col(Ledger::shrinkage) - sums.col(Ledger::allowance) -
                                  sums.col(Ledger::martingale);
    // The compensated energy is E(t0) - dissipation + remainder, and the remainder is the integration's
    // error.
    ledger_.write(t, sums, -sums.col(Ledger::dissipation), quantities);
  }

  void advance(const Step& step, MethodState& state) const override {
    const Weights own = flow_.weights(step.time);
    const Weights next = flow_.weights(step.end);
    const Weights now = own.on_scale_of(next);
    const double mu = flow_.definition().mu;
    TileOut sums = state.tiles[sums_tile];
    TileOut last = state.tiles[rates_tile];
    sums *= now.weight / next.weight;
    last *= now.weight / next.weight;
    Scratch integral(last);
    const Lanes sampled_ito =
        post_noise(step, (now.stiffness(mu) + next.stiffness(mu)) / (2 * next.weight), state);
    advance_with_integral(
        *this, step, state, [&](double t, TileOut out) { rates(step, t, next, state, out); }, last, integral);

    const Lanes ito = integral.col(ito_rate) + sampled_ito;
    const Lanes tolerance = integral.col(tolerance_rate);
    if (!flow_.definition().noise.is_present())
      state.note(incident::rise, step.number, step.end, -integral.col(dissipation_rate), tolerance);
    sums.col(Ledger::dissipation) += integral.col(dissipation_rate);
    sums.col(Ledger::shrinkage) += integral.col(shrinkage_rate);
    sums.col(Ledger::allowance) += ito;
    sums.col(Ledger::rounding) += last.col(tolerance_rate) / next.rate();
    const double shrink = (next.shrinkage - now.shrinkage) / next.weight;
    if (flow_.definition().anchored) {
      sums.col(Ledger::bound) += ito + shrink * ledger_.potential_range();
    } else {
      // exp of the integral of s'/S, exactly if mu = 0.
      const double gained = mu * (next.weight - now.weight) / 2;
      const double growth = (next.stiffness(mu) - gained) / (now.stiffness(mu) + gained);
      sums.col(Ledger::bound) = growth * sums.col(Ledger::bound) + std::sqrt(growth) * ito;
    }
  }

 private:
  enum TileIndex : std::uint8_t { sums_tile = 1, rates_tile, mirror_image_tile, tiles };
  enum Rate : std::uint8_t { dissipation_rate, shrinkage_rate, ito_rate, tolerance_rate, rate_columns };

  /// Adds the step's martingale. Mini-batches have no sigma to take a trace of, so this returns their Itô
  /// term from the batch itself.
  Lanes post_noise(const Step& step, double stiffness, MethodState& state) const {
    const Tile& w = state.tiles[mirror_image_tile];
    if (!flow_.definition().noise.is_present()) return Lanes::Zero(w.rows());
    const Index d = flow_.dimension();
    Scratch kick(state.tiles[0]);
    flow_.diffuse(step.time + step.size() / 2, state.tiles[0], step.noise, kick);
    const auto term = [](auto move, auto point, auto best) { return move * (point - best); };
    state.tiles[sums_tile].col(Ledger::martingale) +=
        stiffness * sum_components(term, kick.columns(d, d), w, flow_.problem().optimum());
    if (flow_.definition().noise.batch == 0) return Lanes::Zero(w.rows());
    flow_.geometry().primal_slope({w, TileIn(state.tiles[0]).columns(d, d)}, kick.columns(d, d),
                                  kick.columns(0, d));
    return (stiffness / 2) * dot(kick.columns(0, d), kick.columns(d, d));
  }

  /// The rates at the current state, divided by the weight of `scale`.
  void rates(const Step& step, double t, const Weights& scale, MethodState& state, TileOut out) const {
    const Problem& problem = flow_.problem();
    const Geometry& geometry = flow_.geometry();
    const FlowDefinition& definition = flow_.definition();
    const Index d = flow_.dimension();
    const Weights now = flow_.weights(t).on_scale_of(scale);
    const TileIn x = TileIn(state.tiles[0]).columns(0, d);
    const Mirrored dual{state.tiles[mirror_image_tile], TileIn(state.tiles[0]).columns(d, d)};
    Scratch gradient(x);
    Scratch query_dual(x);
    flow_.evaluate(state.tiles[0], {state.tiles[mirror_image_tile], gradient, query_dual});
    const TileIn query = definition.accelerated ? x : dual.primal;

    const auto update = [](auto& sum, auto g, auto p, auto point, auto w, auto y, auto best) {
      sum[0] += g * (best - p);
      sum[1] += y * y;
      sum[2] += w * w + point * point;
    };
    const auto dots =
        fold_components<3>({}, update, gradient, query, x, dual.primal, dual.dual, problem.optimum());
    const Lanes query_gap = problem.gap(query, gradient);
    const Lanes to_optimum = -query_gap - dots[0];
    Lanes strong = to_optimum;
    Lanes rest = Lanes::Zero(x.rows());
    if (!definition.accelerated) {
      // D_f(w, X), which needs the gradient at X and not the flow's own at w.
      problem.objective().gradient(x, gradient);
      const auto along = [](auto g, auto w, auto point) { return g * (w - point); };
      rest = query_gap - problem.gap(x, gradient) - sum_components(along, gradient, query, x);
    }
    const Lanes convexity = to_optimum.min(rest);
    if (definition.mu > 0) {
      strong -= definition.mu * problem.coupling({query, query_dual});
      rest += definition.mu * geometry.coupling(dual, {query, query_dual});
    }
    const double stiffness = now.stiffness(definition.mu);
    const double slope = now.weight_slope / scale.weight;
    const Lanes tolerance = ledger_.tolerance(precision_, stiffness / now.weight, query, dots[1], dots[2]);
    Ledger::note_causes(step, convexity, strong, tolerance, state);

    out.col(dissipation_rate) = slope * (strong + rest);
    out.col(shrinkage_rate) =
        (now.shrinkage_slope / scale.weight) * ledger_.shrinkage_price(problem.coupling(dual), dual.primal);
    out.col(tolerance_rate) = slope * tolerance;
    out.col(ito_rate).setZero();
    if (const auto& sigma = definition.noise.sigma) {
      const double growth = definition.noise.growth(t);
      out.col(ito_rate) = (definition.delta * slope * now.weight_slope * growth * growth / (2 * stiffness)) *
                          sigma->trace(t, query, geometry, dual);
    }
  }

  const MirrorFlow& flow_;
  Ledger ledger_;
  double precision_;
};

}  // namespace

std::shared_ptr<const Method> with_ledger(const Integration& method, const MirrorFlow& flow,
                                          const Resolution& resolution) {
  return std::make_shared<LedgeredIntegration>(method, flow, resolution);
}

}  // namespace mirrorflow
