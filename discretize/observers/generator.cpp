#include <mirrorflow/discretize/observers/generator.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/sde/accuracy/jumps.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

namespace mirrorflow {

Generator::Generator(const Sde& sde, const LyapunovClaim& claim, const Resolution& resolution) : sde_(sde) {
  if (sde_.noise().kind == NoiseKind::sampled)
    refuse(
        "an energy's generator needs a diffusion, which mini-batch noise does not have; check it along a "
        "discrete method");
  if (has_condition_on_state({&claim.energy, 1}))
    refuse("V has a condition on the state, where LV would miss a jump; write V with min, max and abs");
  std::vector<Expression> direction;
  for (const Expression& variable : claim.variables)
    direction.push_back(Expression::input({1, variable->variable.index}, variable->components));
  const Expression slope = derivative(claim.energy, claim.variables, direction);
  values_ = Program({claim.energy, derivative(claim.energy, time_input()), slope, claim.rate, claim.offset,
                     claim.inside()});
  slope_ = Program({slope});
  rounding_ = Program(
      {resolution.error_of(claim.energy), resolution.error_of(derivative(claim.energy, time_input()) + slope +
                                                              claim.rate * claim.energy - claim.offset)});
  if (const SdeFormulas* typed = sde_.as_formulas()) {
    const SdeFormulas& formulas = *typed;
    std::vector<Expression> errors;
    for (std::size_t k = 0; k < formulas.drift.size(); ++k)
      errors.push_back(resolution.error_of(formulas.drift[k]).spread_to(formulas.variables[k]->components));
    drift_error_ = Program(errors);
  }
  if (sde_.noise().kind != NoiseKind::none) bend_ = Program({derivative(slope, claim.variables, direction)});
}

void Generator::work_out(double t, TileIn x, TileOut out) const {
  Scratch direction(x);
  sde_.drift(t, x, direction);
  values_.run({t, 0}, {x, direction}, out.columns(0, magnitude));
  Lanes size = out.col(1).abs() + out.col(2).abs();
  out.col(generator) = out.col(1) + out.col(2);

  Scratch unit(x.rows(), sde_.noise().drivers);
  Lanes bend(x.rows());
  for (Index k = 0; k < unit.cols(); ++k) {
    unit.setZero();
    unit.col(k).setOnes();
    Scratch column(x);
    sde_.diffuse(t, x, {1, unit}, column);
    bend_.run({t, 0}, {x, column}, bend);
    out.col(generator) += bend / 2;
    size += bend.abs() / 2;
  }
  out.col(magnitude) = size;
  out.col(excess) = out.col(generator) + out.col(rate) * out.col(energy) - out.col(offset);
}

Lanes Generator::energy_rounding(double t, TileIn x) const {
  Scratch errors(x.rows(), 2);
  rounding_.run({t, 0}, {x, x}, errors);
  return finite_or_zero(errors.col(0));
}

Lanes Generator::least_rounding(TileIn found) {
  return 1e-11 *
         (found.col(magnitude) + (found.col(rate) * found.col(energy)).abs() + found.col(offset).abs());
}

Lanes Generator::further_rounding(double t, TileIn x, Index first_path) const {
  Scratch drift(x);
  sde_.drift(t, x, drift);
  Scratch errors(x.rows(), 2);
  rounding_.run({t, 0}, {x, drift}, errors);
  Lanes tolerance = finite_or_zero(errors.col(1));
  // The drift need not be a formula, so its own rounding is seen by shaking the state's last digits.
  // Where it is one, that also tells what cancels inside it.
  Scratch drift_error(x);
  drift_error.setZero();
  if (drift_error_) drift_error_->run({t, 0}, {x}, drift_error);
  RandomStreams stream(0, first_path, x.rows(), Purpose::probing);
  Scratch shaken(x);
  Scratch change(x);
  Lanes term(x.rows());
  for (int shake = 0; shake < 4; ++shake) {
    stream.normals(shaken, rounding_margin * epsilon);
    shaken = x * (1 + shaken);
    sde_.drift(t, shaken, change);
    stream.normals(shaken);
    change += shaken * drift_error.isFinite().select(drift_error, 0.0) - drift;
    slope_.run({t, 0}, {x, change}, term);
    tolerance += finite_or_zero(term.abs());
  }
  if (sde_.noise().kind == NoiseKind::none) return tolerance;
  // A second derivative may vanish at this very state, by terms that cancel and that show a little way off.
  Scratch nearby(x.rows(), terms);
  stream.normals(shaken, 1e-2);
  shaken = x * (1 + shaken);
  work_out(t, shaken, nearby);
  return tolerance + 1e-10 * finite_or_zero(nearby.col(magnitude));
}

Lanes has_equation(const Sde& sde, double t, const Tile& x) {
  Tile drift(x.rows(), x.cols());
  Tile kick(x.rows(), x.cols());
  const Tile increments = Tile::Ones(x.rows(), sde.noise().drivers);
  sde.drift(t, x, drift);
  sde.diffuse(t, x, {1, increments}, kick);
  return (drift + kick).isNaN().rowwise().any().select(0.0, Lanes::Ones(x.rows()));
}

Margins Generator::test(const Step& step, MethodState& state, bool with_rounding) const {
  const Tile& x = state.tiles[0];
  Tile found(x.rows(), terms);
  work_out(step.time, x, found);
  const Lanes is_defined = has_equation(sde_, step.time, x);
  Margins margins{
      (is_defined * found.col(inside) > 0).select(found.col(excess), not_a_number), least_rounding(found),
      found.col(magnitude) + (found.col(rate) * found.col(energy)).abs() + found.col(offset).abs()};
  if (with_rounding && (margins.excess > 0).any()) margins.rounding += further_rounding(step.time, x, 0);
  // Where LV is a single term, its share of itself would not tell better from worse.
  margins.size += 1e-3 * found.col(energy).abs() / step.size();
  return margins;
}

std::shared_ptr<const Inequality> generator_inequality(const Method& method, const LyapunovClaim& claim,
                                                       const Resolution& resolution) {
  return std::make_shared<Generator>(method.sde(), claim, resolution);
}

}  // namespace mirrorflow
