// On every step, E+ - E = -dissipation + shrinkage + martingale + remainder; docs/verification.md has the
// terms. Each comes from its own formula, so that the ledger closes only if the scheme took the step it
// should.

#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/lib/lanewise.hpp>

namespace mirrorflow {

namespace {

bool is_same_point(TileIn a, TileIn b) {
  return a.data() == b.data() || std::memcmp(a.data(), b.data(), a.size() * sizeof(double)) == 0;
}

class SchemeLedger final : public Observer, public Inequality {
 public:
  SchemeLedger(const Method& method, const Resolution& resolution)
      : method_(method),
        flow_(*method.sde().as_flow()),
        scheme_(*scheme_of(method)),
        ledger_(flow_, resolution) {}

  std::vector<std::string> quantities() const override { return Ledger::quantities(); }

  void start(double t0, MethodState& state, Tiles& own) const override {
    own.resize(own_tiles);
    own[sums_tile] = ledger_.open(t0, state.tiles[0]);
  }

  void observe(double t, const MethodState& /*state*/, const Tiles& own, TileIn measured,
               TileOut out) const override {
    const Tile& sums = own[sums_tile];
    ledger_.write(t, sums,
                  sums.col(Ledger::energy) - sums.col(Ledger::shrinkage) - sums.col(Ledger::martingale) -
                      sums.col(Ledger::allowance),
                  measured, out);
  }

  void before_step(const Step& /*step*/, MethodState& state, Tiles& own) const override {
    own[old_state_tile] = state.tiles[point_and_dual_tile];
    own[old_mirror_tile] = state.tiles[mirror_tile];
  }

  void after_step(const Step& step, MethodState& state, Tiles& own) const override {
    const SchemeStep moves(flow_, scheme_, step, state);
    const TileIn before = own[old_state_tile];
    const Index d = flow_.dimension();
    Tile& sums = own[sums_tile];
    Scratch terms(sums);
    const bool is_theorem =
        work_out(moves, before.columns(0, d), {own[old_mirror_tile], before.columns(d, d)}, sums, terms);
    check(moves, sums, terms, is_theorem);
    post(moves.weights, terms, sums);
  }

  Margins test(const Step& step, MethodState& state, bool /*with_rounding*/) const override {
    Tiles own;
    start(step.time, state, own);
    const Lanes before = own[sums_tile].col(Ledger::energy);
    before_step(step, state, own);
    method_.advance(step, state);
    after_step(step, state, own);
    const Tile& sums = own[sums_tile];
    const Lanes kept = StepWeights(flow_, step).kept * before;
    Margins margins{sums.col(Ledger::energy) - kept - sums.col(Ledger::shrinkage) -
                        sums.col(Ledger::martingale) - sums.col(Ledger::allowance),
                    sums.col(Ledger::rounding),
                    sums.col(Ledger::remainder).abs() + sums.col(Ledger::dissipation).abs() +
                        sums.col(Ledger::allowance).abs()};
    for (const std::string& kind : {incident::not_convex, incident::mu_too_large}) {
      for (Index lane = 0; state.affected.contains(kind) && lane < kept.size(); ++lane) {
        if (state.affected[kind][lane]) margins.excess[lane] = not_a_number;
      }
    }
    if (state.incidents.contains(incident::not_a_theorem)) margins.excess.setConstant(not_a_number);
    return margins;
  }

 private:
  enum OwnTile : std::uint8_t { sums_tile, old_state_tile, old_mirror_tile, own_tiles };

  /// Fills the ledger's columns with one step's terms, divided by A+. Returns whether its inequality is a
  /// theorem.
  bool work_out(const SchemeStep& moves, TileIn x, Mirrored old, TileIn sums, TileOut terms) const {
    const Problem& problem = flow_.problem();
    const StepWeights& weights = moves.weights;
    const double theta = weights.theta;
    const double mu = flow_.definition().mu;
    const TileIn p = moves.query();
    Scratch exact(x);
    Scratch noise(x);
    flow_.split_gradient(moves.step, p, scheme_.is_implicit() ? x : p, moves.gradient, exact, noise);

    // The old y is at most the new one plus the step between them.
    const double reach = std::pow(theta / weights.stiffness, 2);
    const auto update = [reach](auto& sum, auto g, auto e, auto at, auto from, auto w, auto next_w,
                                auto next_y, auto best) {
      sum[0] += g * (from - at);
      sum[1] += g * (best - at);
      sum[2] += g * (at - next_w) + e * (w - next_w);
      sum[3] += e * (best - w);
      sum[4] += next_y * next_y + reach * (e * e + g * g);
      sum[5] += next_w * next_w + from * from;
    };
    const auto dots =
        fold_components<6>({}, update, exact, noise, p, x, old.primal, moves.w, moves.y, problem.optimum());
    const Lanes query_gap = problem.gap(p, exact);
    const Lanes coupling = problem.coupling({moves.w, moves.y});
    const auto to_point = sums.col(Ledger::gap) - query_gap - dots[0];  // D_f(x, p)
    const auto to_optimum = -query_gap - dots[1];                       // D_f(x*, p)

    auto gap = terms.col(Ledger::gap);
    auto remainder = terms.col(Ledger::remainder);
    gap = query_gap;
    if (!is_same_point(moves.x, p)) gap = problem.gap(moves.x);
    terms.col(Ledger::energy) = gap + weights.next_stiffness * coupling;
    terms.col(Ledger::shrinkage) = weights.shrink * ledger_.shrinkage_price(coupling, moves.w);
    terms.col(Ledger::martingale) = theta * dots[3];
    remainder = gap - query_gap - weights.kept * dots[0] + theta * dots[2] -
                weights.stiffness * flow_.geometry().coupling({moves.w, moves.y}, old);
    Lanes strong = to_optimum;
    if (mu > 0) {
      const Mirrored query{p, moves.query_dual()};
      strong -= mu * problem.coupling(query);
      remainder -= mu * theta * flow_.geometry().coupling({moves.w, moves.y}, query);
    }
    terms.col(Ledger::dissipation) = weights.kept * to_point + theta * strong;
    const Allowance allowance = scheme_.allowance(moves, noise);
    if (allowance.amount.size() > 0) {
      terms.col(Ledger::allowance) = allowance.amount;
    } else {
      terms.col(Ledger::allowance) = (remainder - terms.col(Ledger::dissipation)).max(0);
      moves.state.incidents.try_emplace(incident::no_allowance);
    }

    Lanes tolerance = ledger_.tolerance(Ledger::step_precision, weights.next_stiffness, p, dots[4], dots[5]);
    tolerance += Ledger::step_precision * (gap.abs() + remainder.abs() + sums.col(Ledger::energy).abs());
    if (const Tile& dual_error = moves.state.tiles[dual_error_tile]; dual_error.size() > 0)
      tolerance += 2 * weights.divisor * dual_error.col(0) * (dots[5].sqrt() + problem.optimum().norm());
    terms.col(Ledger::rounding) = tolerance;
    Ledger::note_causes(moves.step, to_point.min(to_optimum), strong, tolerance, moves.state);
    return allowance.is_theorem;
  }

  void check(const SchemeStep& moves, TileIn sums, TileIn terms, bool is_theorem) const {
    MethodState& state = moves.state;
    const Step& step = moves.step;
    const auto unexplained = terms.col(Ledger::energy) - moves.weights.kept * sums.col(Ledger::energy) -
                             terms.col(Ledger::shrinkage) - terms.col(Ledger::martingale);
    const Lanes tolerance = terms.col(Ledger::rounding);
    state.note(incident::unbalanced, step.number, step.end,
               (unexplained + terms.col(Ledger::dissipation) - terms.col(Ledger::remainder)).abs(),
               tolerance);
    state.note(is_theorem ? incident::rise : incident::first_rise, step.number, step.end,
               unexplained - terms.col(Ledger::allowance), tolerance);
    if (!is_theorem) state.incidents.try_emplace(incident::not_a_theorem);
    if (scheme_.needs_acceleration() && moves.weights.inverse_step() <= flow_.problem().smoothness()) {
      state.incidents[incident::long_step].merge(
          {.step = step.number, .time = step.time, .size = moves.weights.inverse_step()});
    }
  }

  void post(const StepWeights& weights, TileIn terms, TileOut sums) const {
    sums.columns(0, Ledger::worst_bound) =
        weights.kept * sums.columns(0, Ledger::worst_bound) + terms.columns(0, Ledger::worst_bound);
    sums.col(Ledger::start_energy) *= weights.kept;
    sums.columns(Ledger::gap, 2) = terms.columns(Ledger::gap, 2);
    const auto grown = weights.kept * sums.col(Ledger::worst_bound) + terms.col(Ledger::allowance);
    if (flow_.definition().anchored) {
      sums.col(Ledger::worst_bound) = grown + weights.shrink * ledger_.potential_range();
    } else {
      sums.col(Ledger::worst_bound) = grown * (weights.next_stiffness / weights.divisor);
    }
  }

  const Method& method_;
  const MirrorFlow& flow_;
  const Scheme& scheme_;
  Ledger ledger_;
};

}  // namespace

std::shared_ptr<const Observer> scheme_ledger(const Method& method, const Resolution& resolution) {
  return std::make_shared<SchemeLedger>(method, resolution);
}

std::shared_ptr<const Inequality> allowance_inequality(const Method& method, const Resolution& resolution) {
  return std::make_shared<SchemeLedger>(method, resolution);
}

}  // namespace mirrorflow
