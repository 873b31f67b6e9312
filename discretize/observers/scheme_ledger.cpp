// On every step, E+ - E = -dissipation + shrinkage + martingale + remainder; docs/verification.md has the
// terms. Each comes from its own formula, so that the ledger closes only if the scheme took the step it
// should.

#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/lib/lanewise.hpp>

namespace mirrorflow {

namespace {

class LedgeredScheme final : public Discretization {
 public:
  LedgeredScheme(const Discretization& method, const Resolution& resolution)
      : Discretization(method), ledger_(flow(), resolution) {}

  Outputs outputs() const override {
    Outputs names = Discretization::outputs();
    Ledger::append_names(names);
    return names;
  }

  void start(double t0, Index width, MethodState& state) const override {
    Discretization::start(t0, width, state);
    state.tiles.push_back(ledger_.open(t0, width));
  }

  void observe(double t, const MethodState& state, TileOut quantities) const override {
    Discretization::observe(t, state, quantities);
    const Tile& sums = state.tiles.back();
    ledger_.write(t, sums,
                  sums.col(Ledger::energy) - sums.col(Ledger::shrinkage) - sums.col(Ledger::martingale) -
                      sums.col(Ledger::allowance),
                  quantities);
  }

  void advance(const Step& step, MethodState& state) const override {
    SchemeStep moves(flow(), step, state);
    Scratch before(state.tiles[point_and_dual_tile]);
    Scratch w(moves.w);
    before = state.tiles[point_and_dual_tile];
    w = moves.w;
    moves.take(scheme());
    const Index d = flow().dimension();
    Scratch terms(state.tiles.back());
    const bool is_theorem = work_out(moves, before.columns(0, d), {w, before.columns(d, d)}, terms);
    check(moves, terms, is_theorem);
    post(moves.weights, terms, state.tiles.back());
  }

 private:
  /// Fills the ledger's columns with one step's terms, divided by A+. Returns whether its inequality is a
  /// theorem.
  bool work_out(const SchemeStep& moves, TileIn x, Mirrored old, TileOut terms) const {
    const Problem& problem = flow().problem();
    const StepWeights& weights = moves.weights;
    const double theta = weights.theta;
    const double mu = flow().definition().mu;
    const TileIn p = moves.query();
    const Tile& sums = moves.state.tiles.back();
    Scratch exact(x);
    Scratch noise(x);
    flow().split_gradient(moves.step, p, moves.noise_was_at_query() ? p : x, moves.gradient, exact, noise);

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
    if (!moves.point_is_query()) gap = problem.gap(moves.x);
    terms.col(Ledger::energy) = gap + weights.next_stiffness * coupling;
    terms.col(Ledger::shrinkage) = weights.shrink * ledger_.shrinkage_price(coupling, moves.w);
    terms.col(Ledger::martingale) = theta * dots[3];
    remainder = gap - query_gap - weights.kept * dots[0] + theta * dots[2] -
                weights.stiffness * flow().geometry().coupling({moves.w, moves.y}, old);
    Lanes strong = to_optimum;
    if (mu > 0) {
      const Mirrored query{p, moves.query_dual()};
      strong -= mu * problem.coupling(query);
      remainder -= mu * theta * flow().geometry().coupling({moves.w, moves.y}, query);
    }
    terms.col(Ledger::dissipation) = weights.kept * to_point + theta * strong;
    const Allowance allowance = scheme().allowance(moves, noise);
    if (allowance.amount.size() > 0) {
      terms.col(Ledger::allowance) = allowance.amount;
    } else {
      terms.col(Ledger::allowance) = (remainder - terms.col(Ledger::dissipation)).max(0);
      moves.state.incidents.try_emplace(incident::no_allowance);
    }

    Lanes tolerance = ledger_.tolerance(Ledger::step_precision, weights.next_stiffness, p, dots[4], dots[5]);
    tolerance += Ledger::step_precision * (gap.abs() + remainder.abs() + sums.col(Ledger::energy).abs());
    if (moves.dual_error.size() > 0)
      tolerance += 2 * weights.divisor * moves.dual_error * (dots[5].sqrt() + problem.optimum().norm());
    terms.col(Ledger::rounding) = tolerance;
    Ledger::note_causes(moves.step, to_point.min(to_optimum), strong, tolerance, moves.state);
    return allowance.is_theorem;
  }

  void check(const SchemeStep& moves, TileIn terms, bool is_theorem) const {
    MethodState& state = moves.state;
    const Step& step = moves.step;
    const auto unexplained = terms.col(Ledger::energy) -
                             moves.weights.kept * state.tiles.back().col(Ledger::energy) -
                             terms.col(Ledger::shrinkage) - terms.col(Ledger::martingale);
    const Lanes tolerance = terms.col(Ledger::rounding);
    state.note(incident::unbalanced, step.number, step.end,
               (unexplained + terms.col(Ledger::dissipation) - terms.col(Ledger::remainder)).abs(),
               tolerance);
    state.note(is_theorem ? incident::rise : incident::first_rise, step.number, step.end,
               unexplained - terms.col(Ledger::allowance), tolerance);
    if (!is_theorem) state.incidents.try_emplace(incident::not_a_theorem);
    if (scheme().needs_acceleration() && moves.weights.inverse_step() <= flow().problem().smoothness()) {
      state.incidents[incident::long_step].merge(
          {.step = step.number, .time = step.time, .size = moves.weights.inverse_step()});
    }
  }

  void post(const StepWeights& weights, TileIn terms, TileOut sums) const {
    sums.columns(0, Ledger::bound) =
        weights.kept * sums.columns(0, Ledger::bound) + terms.columns(0, Ledger::bound);
    sums.columns(Ledger::gap, 2) = terms.columns(Ledger::gap, 2);
    const auto grown = weights.kept * sums.col(Ledger::bound) + terms.col(Ledger::allowance);
    if (flow().definition().anchored) {
      sums.col(Ledger::bound) = grown + weights.shrink * ledger_.potential_range();
    } else {
      sums.col(Ledger::bound) = grown * (weights.next_stiffness / weights.divisor);
    }
  }

  Ledger ledger_;
};

}  // namespace

std::shared_ptr<const Method> with_ledger(const Discretization& method, const Resolution& resolution) {
  return std::make_shared<LedgeredScheme>(method, resolution);
}

}  // namespace mirrorflow
