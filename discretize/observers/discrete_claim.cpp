#include <mirrorflow/discretize/observers/claim.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>

#include <utility>

namespace mirrorflow {
namespace {

/// V, the rate at which it may change, and whether the state is in the domain.
Program terms_of(const LyapunovClaim& claim) {
  return Program({claim.energy, claim.offset - claim.rate * claim.energy, claim.inside()});
}

class DiscreteClaim final : public Observer {
 public:
  DiscreteClaim(const LyapunovClaim& claim, const Resolution& resolution, Index first_step)
      : terms_(terms_of(claim)),
        rounding_({resolution.error_of(claim.energy)}),
        first_step_(first_step),
        has_domain_(!claim.inside().is(1)) {
    std::ranges::copy_if(claim.variables, std::back_inserter(further_states_),
                         [](const Expression& v) { return v->variable.tile > 0; });
  }

  std::vector<std::string> quantities() const override {
    return {name_of(Role::claimed_energy), "_V_compensated", "_V_rounding"};
  }

  void start(double t0, MethodState& state, Tiles& own) const override {
    own = {Tile::Zero(state.tiles[0].rows(), columns)};
    evaluate_on(terms_, t0, first_step_, state, TileOut(own[0]).columns(energy, 3));
  }

  void after_step(const Step& step, MethodState& state, Tiles& own) const override {
    TileOut sums = own[0];
    const Lanes allowed = sums.col(energy) + step.size() * sums.col(allowed_rate);
    Lanes size = sums.col(energy).abs() + allowed.abs();
    const Lanes was_inside = sums.col(inside);
    evaluate_on(terms_, step.end, step.number, state, sums.columns(energy, 3));
    Lanes rise = sums.col(energy) - allowed;
    if (has_domain_) {
      rise = (was_inside > 0).select(rise, 0.0);
      size = (was_inside > 0).select(size, 0.0);
      state.note(incident::left_domain, step.number - 1, step.time, 1 - was_inside, Lanes::Zero(rise.size()));
    }
    Lanes tolerance = 1e-13 * size;
    // Under noise single steps rise all the time; only the first on each path is of interest.
    const auto seen = state.affected.find(incident::claim_fails);
    const bool all_seen = seen != state.affected.end() && std::cmp_equal(seen->second.count(), state.live);
    if (!all_seen && !(rise <= tolerance).all()) {
      Lanes error(rise.size());
      evaluate_on(rounding_, step.end, step.number, state, error);
      tolerance += finite_or_zero(error);
      const Tile visible = visible_state(state);
      state.note(incident::claim_fails, step.number, step.end, rise, tolerance, visible);
      const Lanes undefined = (rise.isNaN() && visible.abs().rowwise().sum() < 1e30).cast<double>();
      state.note(incident::claim_undefined, step.number, step.end, undefined, Lanes::Zero(rise.size()),
                 visible);
    }
    sums.col(compensated) += rise;
    sums.col(rounding) += tolerance;
  }

  void observe(double /*t*/, const MethodState& /*state*/, const Tiles& own, TileIn /*measured*/,
               TileOut out) const override {
    Index next = 0;
    for (const Column column : {energy, compensated, rounding}) out.col(next++) = own[0].col(column);
  }

 private:
  enum Column : std::uint8_t { energy, allowed_rate, inside, compensated, rounding, columns };

  Tile visible_state(const MethodState& state) const {
    Tile visible = state.tiles[0];
    for (const Expression& variable : further_states_) {
      visible.conservativeResize(Eigen::NoChange, visible.cols() + variable->columns());
      visible.rightCols(variable->columns()) = state[variable];
    }
    return visible;
  }

  Program terms_;
  Program rounding_;
  Index first_step_;
  bool has_domain_;
  std::vector<Expression> further_states_;  // beyond the first tile
};

class StepInequality final : public Inequality {
 public:
  StepInequality(const Method& method, const LyapunovClaim& claim, const Resolution& resolution)
      : method_(method),
        terms_(terms_of(claim)),
        energy_({claim.energy}),
        rounding_({resolution.error_of(claim.energy),
                   resolution.error_of(claim.offset - claim.rate * claim.energy)}) {}

  Margins test(const Step& step, MethodState& state, bool with_rounding) const override {
    Lanes rounding = Lanes::Zero(state.tiles[0].rows());
    const auto add_rounding = [&](double t, Index k, double length) {
      if (!with_rounding) return;
      const Tile errors = evaluated(rounding_, t, k, state);
      rounding += finite_or_zero(errors.col(0)) + length * finite_or_zero(errors.col(1));
    };
    const Tile before = evaluated(terms_, step.time, step.number - 1, state);
    add_rounding(step.time, step.number - 1, step.size());
    method_.advance(step, state);
    const Tile after = evaluated(energy_, step.end, step.number, state);
    add_rounding(step.end, step.number, 0);
    const Lanes allowed = step.size() * before.col(1);
    const Lanes size = before.col(0).abs() + after.col(0).abs() + allowed.abs();
    return {(before.col(2) > 0).select(after.col(0) - before.col(0) - allowed, not_a_number),
            rounding + 1e-13 * size, size};
  }

 private:
  const Method& method_;
  Program terms_;
  Program energy_;
  Program rounding_;
};

}  // namespace

std::shared_ptr<const Observer> discrete_claim(const LyapunovClaim& claim, const Resolution& resolution,
                                               Index first_step) {
  return std::make_shared<DiscreteClaim>(claim, resolution, first_step);
}

std::shared_ptr<const Inequality> step_inequality(const Method& method, const LyapunovClaim& claim,
                                                  const Resolution& resolution) {
  return std::make_shared<StepInequality>(method, claim, resolution);
}

}  // namespace mirrorflow
