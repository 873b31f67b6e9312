// By Itô's lemma, dE = (-dissipation + shrinkage + ito) dt + d martingale; docs/verification.md has the
// terms. The rates are integrated along the simulated path, and the remainder is what that leaves over.

#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/observers/quadrature.hpp>
#include <mirrorflow/lib/lanewise.hpp>

namespace mirrorflow {

namespace {

class SdeLedger final : public RateObserver {
 public:
  SdeLedger(const Method& method, const Resolution& resolution)
      : RateObserver(method),
        flow_(*method.sde().as_flow()),
        ledger_(flow_, resolution),
        precision_(std::max(256 * epsilon, method.integrator()->tolerance())) {}

  std::vector<std::string> quantities() const override { return Ledger::quantities(); }

  void start(double t0, MethodState& state, Tiles& own) const override {
    const Index width = state.tiles[0].rows();
    own.resize(own_tiles);
    own[sums_tile] = ledger_.open(t0, state.tiles[0]);
    own[rates_tile].resize(width, rate_columns);
    own[mirror_image_tile].resize(width, flow_.dimension());
    update_rates({t0, t0, 0, {0, {nullptr, 0, 0}}}, t0, state, own);
  }

  void observe(double t, const MethodState& /*state*/, const Tiles& own, TileIn measured,
               TileOut out) const override {
    Scratch sums(own[sums_tile]);
    sums = own[sums_tile];
    sums.col(Ledger::remainder) = ledger_.scaled_energy(measured) - sums.col(Ledger::start_energy) +
                                  sums.col(Ledger::dissipation) - sums.col(Ledger::shrinkage) -
                                  sums.col(Ledger::allowance) - sums.col(Ledger::martingale);
    // The compensated energy is E(t0) - dissipation + remainder, and the remainder is the integration's
    // error.
    ledger_.write(t, sums, -sums.col(Ledger::dissipation), measured, out);
  }

 private:
  enum OwnTile : std::uint8_t { sums_tile = rate_tiles, mirror_image_tile, sampled_ito_tile, own_tiles };
  enum Rate : std::uint8_t { dissipation_rate, shrinkage_rate, ito_rate, tolerance_rate, rate_columns };

  /// At its start and its end, on one scale.
  std::pair<Weights, Weights> weights_of(const Step& step) const {
    const Weights now = flow_.weights(step.time);
    const Weights next = flow_.weights(step.end);
    return {now.on_scale_of(next), next};
  }

  void open_step(const Step& step, MethodState& state, Tiles& own) const override {
    const auto [now, next] = weights_of(step);
    const double mu = flow_.definition().mu;
    own[sums_tile] *= now.weight / next.weight;
    own[rates_tile] *= now.weight / next.weight;
    own[sampled_ito_tile] =
        post_noise(step, (now.stiffness(mu) + next.stiffness(mu)) / (2 * next.weight), state, own);
  }

  void close_step(const Step& step, MethodState& state, Tiles& own) const override {
    const auto [now, next] = weights_of(step);
    const double mu = flow_.definition().mu;
    TileOut sums = own[sums_tile];
    const TileIn last = own[rates_tile];
    const TileIn integral = own[integral_tile];
    const Lanes ito = integral.col(ito_rate) + own[sampled_ito_tile].col(0);
    const Lanes tolerance = integral.col(tolerance_rate);
    if (!flow_.definition().noise.is_present())
      state.note(incident::rise, step.number, step.end, -integral.col(dissipation_rate), tolerance);
    sums.col(Ledger::dissipation) += integral.col(dissipation_rate);
    sums.col(Ledger::shrinkage) += integral.col(shrinkage_rate);
    sums.col(Ledger::allowance) += ito;
    sums.col(Ledger::rounding) += last.col(tolerance_rate) / next.rate();
    const double shrink = (next.shrinkage - now.shrinkage) / next.weight;
    if (flow_.definition().anchored) {
      sums.col(Ledger::worst_bound) += ito + shrink * ledger_.potential_range();
    } else {
      // exp of the integral of s'/S, exactly if mu = 0.
      const double gained = mu * (next.weight - now.weight) / 2;
      const double growth = (next.stiffness(mu) - gained) / (now.stiffness(mu) + gained);
      sums.col(Ledger::worst_bound) = growth * sums.col(Ledger::worst_bound) + std::sqrt(growth) * ito;
    }
  }

  /// Adds the step's martingale. Mini-batches have no sigma to take a trace of, so this returns their Itô
  /// term from the batch itself.
  Lanes post_noise(const Step& step, double stiffness, const MethodState& state, Tiles& own) const {
    const Tile& w = own[mirror_image_tile];
    if (!flow_.definition().noise.is_present()) return Lanes::Zero(w.rows());
    const Index d = flow_.dimension();
    Scratch kick(state.tiles[0]);
    flow_.diffuse(step.middle(), state.tiles[0], step.noise, kick);
    const auto term = [](auto move, auto point, auto best) { return move * (point - best); };
    own[sums_tile].col(Ledger::martingale) +=
        stiffness * sum_components(term, kick.columns(d, d), w, flow_.problem().optimum());
    if (flow_.definition().noise.batch == 0) return Lanes::Zero(w.rows());
    flow_.geometry().primal_slope({w, TileIn(state.tiles[0]).columns(d, d)}, kick.columns(d, d),
                                  kick.columns(0, d));
    return (stiffness / 2) * dot(kick.columns(0, d), kick.columns(d, d));
  }

  /// They are divided by the weight at the end of the step.
  void update_rates(const Step& step, double t, MethodState& state, Tiles& own) const override {
    TileOut out = own[rates_tile];
    const Weights scale = flow_.weights(step.end);
    const Problem& problem = flow_.problem();
    const Geometry& geometry = flow_.geometry();
    const FlowDefinition& definition = flow_.definition();
    const Index d = flow_.dimension();
    const Weights now = flow_.weights(t).on_scale_of(scale);
    const TileIn x = TileIn(state.tiles[0]).columns(0, d);
    const Mirrored dual{own[mirror_image_tile], TileIn(state.tiles[0]).columns(d, d)};
    Scratch gradient(x);
    Scratch query_dual(x);
    geometry.to_primal(dual.dual, own[mirror_image_tile]);
    const TileIn query = definition.accelerated ? x : dual.primal;
    problem.objective().gradient(query, gradient);
    if (definition.mu > 0)
      definition.accelerated ? geometry.to_dual(x, query_dual) : geometry.canonical_dual(dual, query_dual);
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

std::shared_ptr<const Observer> sde_ledger(const Method& method, const Resolution& resolution) {
  return std::make_shared<SdeLedger>(method, resolution);
}

}  // namespace mirrorflow
