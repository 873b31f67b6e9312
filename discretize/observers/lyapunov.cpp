#include <mirrorflow/discretize/observers/barriers.hpp>
#include <mirrorflow/discretize/observers/lyapunov.hpp>
#include <mirrorflow/discretize/observers/quadrature.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/lib/tile/tile_math.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

namespace mirrorflow {

namespace {

/// Follows V, its integrated generator and its martingale, and the bound B with B' = -rate B + offset.
class ClaimedIntegration final : public Integration {
 public:
  ClaimedIntegration(const Integration& method, const LyapunovClaim& claim, const Resolution& resolution)
      : Integration(method),
        may_jump_barriers_(integrator().tolerance() == 0 && sde().noise().kind != NoiseKind::additive) {
    if (sde().noise().kind == NoiseKind::sampled)
      refuse(
          "an energy's generator needs a diffusion, which mini-batch noise does not have; check it along a "
          "discrete method");
    refuse_conditions(std::array{claim.energy, claim.rate, claim.offset}, "a claim along an SDE");
    std::vector<Expression> direction;
    for (const Expression& variable : claim.variables)
      direction.push_back(Expression::input({1, variable->variable.index}, variable->components));
    const Expression slope = derivative(claim.energy, claim.variables, direction);
    values_ =
        Program({claim.energy, derivative(claim.energy, time_input()), slope, claim.rate, claim.offset});
    slope_ = Program({slope});
    rounding_ = Program({resolution.error_of(claim.energy),
                         resolution.error_of(derivative(claim.energy, time_input()) + slope +
                                             claim.rate * claim.energy - claim.offset)});
    if (const auto* typed = dynamic_cast<const FormulaSde*>(&sde())) {
      const SdeFormulas& formulas = typed->formulas();
      std::vector<Expression> errors;
      for (std::size_t k = 0; k < formulas.drift.size(); ++k)
        errors.push_back(resolution.error_of(formulas.drift[k]).spread_to(formulas.variables[k]->components));
      drift_error_ = Program(errors);
    }
    if (sde().noise().kind != NoiseKind::none)
      bend_ = Program({derivative(slope, claim.variables, direction)});
  }

  Outputs outputs() const override {
    Outputs names = Integration::outputs();
    names.quantities.insert(names.quantities.end(), {"V", "LV", "V_bound", "_slack", "_bound_error",
                                                     "_remainder", "_uncontrolled", "_flux", "_rounding"});
    return names;
  }

  void start(double t0, Index width, MethodState& state) const override {
    Integration::start(t0, width, state);
    state.tiles.emplace_back(Tile::Zero(width, sum_columns));
    state.tiles.emplace_back(width, rate_columns);
    state.tiles.emplace_back(Tile::Zero(width, may_jump_barriers_ ? state.tiles[0].cols() : 0));
    rates(0, t0, state, state.tiles[rates_tile]);
    for (const Sum sum : {followed, explained, bound, discounted})
      state.tiles[sums_tile].col(sum) = state.tiles[rates_tile].col(energy);
  }

  void advance(const Step& step, MethodState& state) const override {
    TileOut sums = state.tiles[sums_tile];
    TileOut last = state.tiles[rates_tile];
    Scratch kick(state.tiles[0]);
    Lanes noise(kick.rows());
    sde().diffuse(step.time, state.tiles[0], step.noise, kick);
    slope_.run({step.time, 0}, {state.tiles[0], kick}, noise);
    Scratch integral(last);
    TileOut before = kick;
    if (may_jump_barriers_) before = state.tiles[0];
    const Lanes was_beyond = count_beyond(state);
    const auto rates_then = [&](double t, TileOut out) {
      if (may_jump_barriers_) track_barriers(sde(), step, before, state.tiles[0], state.tiles[beyond_tile]);
      rates(step.number, t, state, out);
    };
    advance_with_integral(*this, step, state, rates_then, last, integral);
    if (const Lanes strayed = was_beyond + count_beyond(state); strayed.sum() > 0) {
      pass_over(strayed, integral, noise, state);
    } else {
      sums.col(followed) = last.col(energy);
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

  void observe(double t, const MethodState& state, TileOut quantities) const override {
    Integration::observe(t, state, quantities);
    const Tile& sums = state.tiles[sums_tile];
    const Tile& last = state.tiles[rates_tile];
    Index next = own_quantities();
    const auto put = [&](const Lanes& value) { quantities.col(next++) = value; };
    put(last.col(energy));
    put(last.col(generator));
    put(sums.col(bound));
    put(sums.col(followed) - sums.col(bound));
    put(sums.col(followed) - sums.col(discounted));
    put(sums.col(followed) - sums.col(explained));
    put(sums.col(followed) - sums.col(explained) + sums.col(martingale));
    put(sums.col(flux));
    Scratch errors(sums.rows(), 2);
    rounding_.run({t, 0}, {state.tiles[0], state.tiles[0]}, errors);
    put(finite_or_zero(errors.col(0)) +
        std::max(1e-12, 100 * integrator().tolerance()) *
            (sums.col(followed).abs() + sums.col(explained).abs() + sums.col(flux)));
  }

 private:
  enum TileIndex : std::uint8_t { sums_tile = 1, rates_tile, beyond_tile };
  enum Sum : std::uint8_t { followed, explained, martingale, flux, bound, discounted, sum_columns };
  enum Rate : std::uint8_t { energy, generator, excess, rate, offset, magnitude, rate_columns };

  /// How many components of each lane are beyond a barrier.
  static Lanes count_beyond(const MethodState& state) { return squared_norm(state.tiles[beyond_tile]); }

  /// Beyond a barrier V may have no value. Such steps are the integrator's, so the sums leave them out.
  static void pass_over(const Lanes& strayed, TileOut integral, Lanes& noise, MethodState& state) {
    TileOut sums = state.tiles[sums_tile];
    for (Index lane = 0; lane < strayed.size(); ++lane) {
      double now = state.tiles[rates_tile](lane, energy);
      if (strayed[lane] > 0 && !std::isfinite(integral.row(lane).sum() + noise[lane])) {
        if (!std::isfinite(now)) now = sums(lane, followed);
        for (const Sum sum : {explained, discounted}) sums(lane, sum) += now - sums(lane, followed);
        for (const Rate term : {generator, excess, magnitude}) integral(lane, term) = 0;
        noise[lane] = 0;
      }
      sums(lane, followed) = now;
    }
  }

  void rates(Index step, double t, MethodState& state, TileOut out) const {
    const Tile& x = state.tiles[0];
    Scratch direction(x);
    sde().drift(t, x, direction);
    values_.run({t, 0}, {x, direction}, out.columns(0, 5));
    Lanes size = out.col(1).abs() + out.col(2).abs();
    out.col(generator) = out.col(1) + out.col(2);

    Scratch unit(x.rows(), sde().noise().drivers);
    Lanes bend(x.rows());
    for (Index k = 0; k < unit.cols(); ++k) {
      unit.setZero();
      unit.col(k).setOnes();
      Scratch column(x);
      sde().diffuse(t, x, {1, unit}, column);
      bend_.run({t, 0}, {x, column}, bend);
      out.col(generator) += bend / 2;
      size += bend.abs() / 2;
    }
    out.col(magnitude) = size;
    out.col(excess) = out.col(generator) + out.col(rate) * out.col(energy) - out.col(offset);
    note_excess(step, t, direction, out, state);
  }

  void note_excess(Index step, double t, TileIn drift, TileIn rates, MethodState& state) const {
    const Tile& x = state.tiles[0];
    Lanes tolerance = 1e-11 * (rates.col(magnitude) + (rates.col(rate) * rates.col(energy)).abs() +
                               rates.col(offset).abs());
    if ((rates.col(excess) <= tolerance).all()) return;
    Scratch errors(x.rows(), 2);
    rounding_.run({t, 0}, {x, drift}, errors);
    tolerance += finite_or_zero(errors.col(1));
    // The drift need not be a formula, so its own rounding is seen by shaking the state's last digits.
    // Where it is one, that also tells what cancels inside it.
    Scratch drift_error(x);
    drift_error.setZero();
    if (drift_error_) drift_error_->run({t, 0}, {x}, drift_error);
    RandomStreams stream(0, state.first_path, x.rows(), Purpose::probing);
    Scratch shaken(x);
    Scratch change(x);
    Lanes term(x.rows());
    for (int shake = 0; shake < 4; ++shake) {
      stream.normals(shaken, rounding_margin * epsilon);
      shaken = x * (1 + shaken);
      sde().drift(t, shaken, change);
      stream.normals(shaken);
      change += shaken * drift_error.isFinite().select(drift_error, 0.0) - drift;
      slope_.run({t, 0}, {x, change}, term);
      tolerance += finite_or_zero(term.abs());
    }
    const Lanes reachable = (count_beyond(state) == 0).cast<double>();
    tolerance = (reachable > 0).select(tolerance, infinity);
    state.note(incident::claim_fails, step, t, rates.col(excess), tolerance, x);
    const Lanes undefined = reachable * (rates.col(excess).isNaN() && x.isFinite().rowwise().all() &&
                                         x.abs().rowwise().maxCoeff() < 1e30)
                                            .cast<double>();
    state.note(incident::claim_undefined, step, t, undefined, Lanes::Zero(x.rows()), x);
  }

  bool may_jump_barriers_;
  Program values_;
  Program slope_;
  Program rounding_;  // of V, and of the claim's two sides
  Program bend_;
  std::optional<Program> drift_error_;
};

}  // namespace

std::shared_ptr<const Method> with_claim(const Integration& method, const LyapunovClaim& claim,
                                         const Resolution& resolution) {
  return std::make_shared<ClaimedIntegration>(method, claim, resolution);
}

std::string described_state(const std::vector<std::string>& names, const Vector& state) {
  std::vector<std::string> parts;
  for (Index j = 0; j < std::min<Index>(state.size(), std::ssize(names)); ++j)
    parts.push_back(fmt::format("{} = {:.10g}", names[j], state[j]));
  return listed(parts);
}

Verdict check_claim(const Evidence& evidence, const LyapunovClaim& claim, const Runner& runner) {
  const MethodResults& results = evidence.results;
  const Statistics& means = evidence.means();
  Check decay{"decay", Status::holds, "LV <= -rate V + offset at every visited state"};
  if (const Incident* fails = results.incident(incident::claim_fails)) {
    decay = {"decay", Status::violated,
             fmt::format("{}: LV + rate V - offset = {:.3g} > 0 at {}, and on {} paths in all. Lower the "
                         "rate, raise the offset or change V",
                         located(*fails), fails->size, claim.describe(fails->state), fails->paths)};
  } else if (const Incident* undefined = results.incident(incident::claim_undefined)) {
    decay = {"decay", Status::inconclusive,
             fmt::format("{}: LV has no value at {}, so V or the equation is undefined or not smooth there",
                         located(*undefined), claim.describe(undefined->state))};
  }

  Check bound{"bound", Status::holds,
              fmt::format("the mean of V stays under its bound; at the end {:.3g} against {:.3g}",
                          means.last("V").mean, means.last("V_bound").mean)};
  const auto margin = [&](std::size_t k) {
    return std::abs(means.at(k, "_bound_error").mean) + means.at(k, "_rounding").mean +
           1e-9 * means.at(k, "_flux").mean;
  };
  if (evidence.is_noisy() && reads(claim.rate, [](Variable v) { return v.tile == 0; })) {
    bound = {"bound", Status::not_applicable, "a rate that depends on the state gives no bound on the mean"};
  } else if (const auto check = evidence.doubt("bound", "_slack")) {
    bound = *check;
  } else if (const auto excess = first_excess(evidence, "_slack", margin)) {
    bound = {"bound", Status::violated,
             fmt::format("at t = {:.6g} the mean of V is {:.3g}, above the bound {:.3g} that the claim gives",
                         evidence.time(excess->inspection), means.at(excess->inspection, "V").mean,
                         means.at(excess->inspection, "V_bound").mean)};
    // The bound follows from the claim, so only a state at which that fails can break it.
    if (decay.status != Status::violated)
      bound = {"bound", Status::inconclusive,
               bound.detail + ", though the claim failed at no state: that is integration error, or chance"};
  }
  return {
      {integration_balance(evidence, runner), decay, bound}, std::nullopt, control_variate_gain(evidence)};
}

}  // namespace mirrorflow
