// On every step, E+ - E = -dissipation + shrinkage + martingale + remainder; docs/verification.md has the
// terms. Each comes from its own formula, so that the ledger closes only if the scheme took the step it
// should.

#include <mirrorflow/discretize/ledger.hpp>
#include <mirrorflow/lib/lanewise.hpp>

namespace mirrorflow {

namespace {

constexpr double precision = 256 * epsilon;

class LedgeredScheme final : public Discretization {
 public:
  explicit LedgeredScheme(const Discretization& method) : Discretization(method), ledger_(flow()) {}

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
    scheme().advance(moves);
    const Index d = flow().dimension();
    post(moves, terms_of(moves, before.columns(0, d), {w, before.columns(d, d)}));
  }

 private:
  /// Of one step, divided by A+.
  struct Terms {
    Lanes dissipation;
    Lanes shrinkage;
    Lanes martingale;
    Lanes remainder;
    Allowance allowance;
    Lanes gap;
    Lanes energy;
    Lanes tolerance;
  };

  Terms terms_of(const SchemeStep& moves, TileIn x, Mirrored old) const {
    const Problem& problem = flow().problem();
    const StepWeights& weights = moves.weights;
    const double theta = weights.theta;
    const double mu = flow().definition().mu;
    Scratch exact(x);
    Scratch noise(x);
    flow().split_gradient(moves.step, moves.p, moves.noise_was_at_query() ? TileIn(moves.p) : x,
                          moves.gradient, exact, noise);

    const auto update = [](auto& sum, auto g, auto e, auto p, auto from, auto w, auto next_w, auto next_y,
                           auto best) {
      sum[0] += g * (from - p);
      sum[1] += g * (best - p);
      sum[2] += g * (next_w - p);
      sum[3] += e * (best - w);
      sum[4] += e * (w - next_w);
      sum[5] += next_y * next_y;
      sum[6] += next_w * next_w;
      sum[7] += e * e + g * g;
    };
    const auto dots = fold_components<8>({}, update, exact, noise, moves.p, x, old.primal, moves.w, moves.y,
                                         problem.optimum());
    const Lanes query_gap = problem.gap(moves.p, exact);
    const Lanes coupling = problem.coupling({moves.w, moves.y});
    const Lanes old_gap = moves.state.tiles.back().col(Ledger::gap);
    const Lanes to_point = old_gap - query_gap - dots[0];  // D_f(x, p)
    const Lanes to_optimum = -query_gap - dots[1];         // D_f(x*, p)

    Terms terms;
    terms.gap = moves.point_is_query() ? query_gap : problem.gap(moves.x);
    terms.energy = terms.gap + weights.next_stiffness * coupling;
    terms.shrinkage = weights.shrink * ledger_.shrinkage_price(coupling, moves.w);
    terms.martingale = theta * dots[3];
    terms.remainder = terms.gap - query_gap - weights.kept * dots[0] - theta * dots[2] + theta * dots[4] -
                      weights.stiffness * flow().geometry().coupling({moves.w, moves.y}, old);
    Lanes strong = to_optimum;
    if (mu > 0) {
      const Mirrored query{moves.p, moves.query_dual()};
      strong -= mu * problem.coupling(query);
      terms.remainder -= mu * theta * flow().geometry().coupling({moves.w, moves.y}, query);
    }
    terms.dissipation = weights.kept * to_point + theta * strong;
    terms.allowance = scheme().allowance(moves, noise);
    if (terms.allowance.amount.size() == 0) {
      terms.allowance.amount = (terms.remainder - terms.dissipation).max(0);
      moves.state.incidents.try_emplace(incident::no_allowance);
    }

    // The old y is at most the new one plus the step between them.
    const Lanes dual_size = dots[5].sqrt() + (theta / weights.stiffness) * dots[7].sqrt();
    const Lanes primal_size = dots[6].sqrt();
    terms.tolerance = ledger_.tolerance(precision, weights.next_stiffness, moves.p, dual_size, primal_size) +
                      precision * (old_gap.abs() + terms.gap.abs() + terms.remainder.abs() +
                                   moves.state.tiles.back().col(Ledger::energy).abs());
    if (moves.dual_error.size() > 0)
      terms.tolerance += 2 * weights.divisor * moves.dual_error * (primal_size + problem.optimum().norm());
    Ledger::note_causes(moves.step, to_point.min(to_optimum), strong, terms.tolerance, moves.state);
    return terms;
  }

  void post(SchemeStep& moves, const Terms& terms) const {
    MethodState& state = moves.state;
    const Step& step = moves.step;
    const StepWeights& weights = moves.weights;
    TileOut sums = state.tiles.back();
    sums *= weights.kept;

    const Lanes unexplained = terms.energy - sums.col(Ledger::energy) - terms.shrinkage - terms.martingale;
    state.note(incident::unbalanced, step.number, step.end,
               (unexplained + terms.dissipation - terms.remainder).abs(), terms.tolerance);
    state.note(terms.allowance.is_theorem ? incident::rise : incident::first_rise, step.number, step.end,
               unexplained - terms.allowance.amount, terms.tolerance);
    if (!terms.allowance.is_theorem)
      state.incidents[incident::not_a_theorem].merge({.step = step.number, .time = step.end});
    if (scheme().needs_acceleration() && weights.inverse_step() <= flow().problem().smoothness()) {
      state.incidents[incident::long_step].merge(
          {.step = step.number, .time = step.time, .size = weights.inverse_step()});
    }

    sums.col(Ledger::dissipation) += terms.dissipation;
    sums.col(Ledger::shrinkage) += terms.shrinkage;
    sums.col(Ledger::martingale) += terms.martingale;
    sums.col(Ledger::remainder) += terms.remainder;
    sums.col(Ledger::allowance) += terms.allowance.amount;
    sums.col(Ledger::rounding) += terms.tolerance;
    sums.col(Ledger::gap) = terms.gap;
    sums.col(Ledger::energy) = terms.energy;
    sums.col(Ledger::bound) += terms.allowance.amount;
    if (flow().definition().anchored) {
      sums.col(Ledger::bound) += weights.shrink * ledger_.potential_range();
    } else {
      sums.col(Ledger::bound) *= weights.next_stiffness / weights.divisor;
    }
  }

  Ledger ledger_;
};

}  // namespace

std::shared_ptr<const Method> with_ledger(const Discretization& method) {
  return std::make_shared<LedgeredScheme>(method);
}

}  // namespace mirrorflow
