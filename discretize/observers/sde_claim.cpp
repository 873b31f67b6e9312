#include <mirrorflow/discretize/observers/barriers.hpp>
#include <mirrorflow/discretize/observers/generator.hpp>
#include <mirrorflow/discretize/observers/quadrature.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/tile/tile_math.hpp>

namespace mirrorflow {

namespace {

/// Follows V, its integrated generator and its martingale, and the bound B with B' = -rate B + offset.
class SdeClaim final : public RateObserver {
 public:
  SdeClaim(const Method& method, const LyapunovClaim& claim, const Resolution& resolution)
      : RateObserver(method),
        sde_(method.sde()),
        generator_(sde_, claim, resolution),
        formulas_{claim.energy, claim.rate, claim.offset},
        solver_tolerance_(method.integrator()->tolerance()),
        may_jump_barriers_(solver_tolerance_ == 0 && sde_.noise().kind != NoiseKind::additive) {}

  std::vector<std::string> quantities() const override {
    return {name_of(Role::claimed_energy),
            "LV",
            "V_bound",
            "_V_slack",
            "_V_bound_error",
            "_V_remainder",
            "_V_uncontrolled",
            "_V_flux",
            "_V_rounding"};
  }

  std::vector<Expression> formulas_in_time() const override { return formulas_; }

  void start(double t0, MethodState& state, Tiles& own) const override {
    const Tile& x = state.tiles[0];
    own.resize(own_tiles);
    own[sums_tile].setZero(x.rows(), sum_columns);
    own[rates_tile].resize(x.rows(), terms);
    own[beyond_tile].setZero(x.rows(), may_jump_barriers_ ? x.cols() : 0);
    own[opening_tile].resize(x.rows(), opening_columns);
    rates(0, t0, state, own);
    for (const Sum sum : {followed, explained, bound, discounted})
      own[sums_tile].col(sum) = own[rates_tile].col(energy);
  }

  void observe(double t, const MethodState& state, const Tiles& own, TileIn /*measured*/,
               TileOut out) const override {
    const Tile& sums = own[sums_tile];
    const Tile& last = own[rates_tile];
    Index next = 0;
    const auto put = [&](const Lanes& value) { out.col(next++) = value; };
    put(last.col(energy));
    put(last.col(generator));
    put(sums.col(bound));
    put(sums.col(followed) - sums.col(bound));
    put(sums.col(followed) - sums.col(discounted));
    put(sums.col(followed) - sums.col(explained));
    put(sums.col(followed) - sums.col(explained) + sums.col(martingale));
    put(sums.col(flux));
    put(generator_.energy_rounding(t, state.tiles[0]) +
        std::max(1e-12, 100 * solver_tolerance_) *
            (sums.col(followed).abs() + sums.col(explained).abs() + sums.col(flux)));
  }

 private:
  enum OwnTile : std::uint8_t { sums_tile = rate_tiles, beyond_tile, before_tile, opening_tile, own_tiles };
  enum Sum : std::uint8_t { followed, explained, martingale, flux, bound, discounted, sum_columns };
  using enum Generator::Term;
  enum Opening : std::uint8_t { step_noise, was_beyond, opening_columns };

  void open_step(const Step& step, MethodState& state, Tiles& own) const override {
    const Tile& x = state.tiles[0];
    Scratch kick(x);
    sde_.diffuse(step.time, x, step.noise, kick);
    generator_.slope(step.time, x, kick, TileOut(own[opening_tile]).columns(step_noise, 1));
    own[opening_tile].col(was_beyond) = count_beyond(own);
    if (may_jump_barriers_) own[before_tile] = x;
  }

  void update_rates(const Step& step, double t, MethodState& state, Tiles& own) const override {
    if (may_jump_barriers_) track_barriers(sde_, step, own[before_tile], state.tiles[0], own[beyond_tile]);
    if (step.size() > 0) return rates(step.number, t, state, own);
    // A step of no length crosses a condition on t.
    const Tile before = own[rates_tile];
    rates(step.number, t, state, own);
    const Tile sizes = before.abs() + own[rates_tile].abs();
    if (((own[rates_tile].col(energy) - before.col(energy)).abs() >
         1e-9 * sizes.col(energy) + 1e-12 * (1 + std::abs(t)) * sizes.col(magnitude))
            .any())
      refuse("V jumps at t = {:.6g}, which LV would miss; make it continuous", t);
  }

  void close_step(const Step& /*step*/, MethodState& /*state*/, Tiles& own) const override {
    TileOut sums = own[sums_tile];
    TileOut integral = own[integral_tile];
    Lanes noise = own[opening_tile].col(step_noise);
    if (const Lanes strayed = own[opening_tile].col(was_beyond) + count_beyond(own); strayed.sum() > 0) {
      pass_over(strayed, integral, noise, own);
    } else {
      sums.col(followed) = own[rates_tile].col(energy);
    }

    Lanes decay = -integral.col(rate);
    tile_math::exp(decay, decay);
    // The mean over the step of the discount: exact for a constant rate and offset.
    Lanes share(decay.size());
    map_elements(
        share,
        [](auto kept, auto total) { return total * total > 1e-12 ? (1 - kept) / total : 1 - total / 2; },
        TileIn(decay), integral.columns(rate, 1));
    sums.col(explained) += integral.col(generator) + noise;
    sums.col(martingale) += noise;
    sums.col(flux) += integral.col(magnitude);
    sums.col(bound) = decay * sums.col(bound) + share * integral.col(offset);
    sums.col(discounted) =
        decay * sums.col(discounted) + share * (integral.col(offset) + integral.col(excess) + noise);
  }

  /// How many components of each lane are beyond a barrier.
  static Lanes count_beyond(const Tiles& own) { return squared_norm(own[beyond_tile]); }

  /// Beyond a barrier V may have no value. Such steps are the integrator's, so the sums leave them out.
  static void pass_over(const Lanes& strayed, TileOut integral, Lanes& noise, Tiles& own) {
    TileOut sums = own[sums_tile];
    for (Index lane = 0; lane < strayed.size(); ++lane) {
      double now = own[rates_tile](lane, energy);
      if (strayed[lane] > 0 && !std::isfinite(integral.row(lane).sum() + noise[lane])) {
        if (!std::isfinite(now)) now = sums(lane, followed);
        for (const Sum sum : {explained, discounted}) sums(lane, sum) += now - sums(lane, followed);
        for (const Generator::Term term : {generator, excess, magnitude}) integral(lane, term) = 0;
        noise[lane] = 0;
      }
      sums(lane, followed) = now;
    }
  }

  void rates(Index step, double t, MethodState& state, Tiles& own) const {
    const Tile& x = state.tiles[0];
    generator_.work_out(t, x, own[rates_tile]);
    const TileIn rates = own[rates_tile];
    if (rates.col(inside).minCoeff() < 1)
      state.note(incident::left_domain, step, t, 1 - rates.col(inside), Lanes::Zero(x.rows()));
    Lanes tolerance = Generator::least_rounding(rates);
    if ((rates.col(excess) <= tolerance).all()) return;
    tolerance += generator_.further_rounding(t, x, state.first_path);
    const Lanes reachable = (count_beyond(own) == 0 && rates.col(inside) > 0).cast<double>();
    tolerance = (reachable > 0).select(tolerance, infinity);
    state.note(incident::claim_fails, step, t, rates.col(excess), tolerance, x);
    const Lanes undefined = reachable * (rates.col(excess).isNaN() && x.isFinite().rowwise().all() &&
                                         x.abs().rowwise().maxCoeff() < 1e30)
                                            .cast<double>();
    state.note(incident::claim_undefined, step, t, undefined, Lanes::Zero(x.rows()), x);
  }

  const Sde& sde_;
  Generator generator_;
  std::vector<Expression> formulas_;
  double solver_tolerance_;
  bool may_jump_barriers_;
};

}  // namespace

std::shared_ptr<const Observer> sde_claim(const Method& method, const LyapunovClaim& claim,
                                          const Resolution& resolution) {
  return std::make_shared<SdeClaim>(method, claim, resolution);
}

}  // namespace mirrorflow
