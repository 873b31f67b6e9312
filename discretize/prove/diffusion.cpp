#include <mirrorflow/discretize/prove/diffusion.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace mirrorflow::proof {
namespace {

constexpr int increment_tile = 1;

bool reads_time(const Expression& formula) {
  return reads(formula.symbolic(), [](Variable v) { return v.tile == Variable::uniform; });
}

class Diffusion final : public Dynamics {
 public:
  Diffusion(std::shared_ptr<const Sde> sde, const FunctionClass& functions, const NoiseClass& noise,
            const TimeGrid& grid, const std::vector<double>& examined)
      : Dynamics(functions, noise, grid),
        sde_(std::move(sde)),
        layout_(sde_->layout()),
        drifts_(sde_->drift_formulas()) {
    for (const Block& state : layout_) {
      if (state.variable->components == 0)
        throw Unreadable(
            fmt::format("the state {} is a scalar, and the class speaks of vectors", state.name));
      variables_.push_back(state.variable);
    }
    std::vector<Expression> starts;
    if (const MirrorFlow* flow = sde_->as_flow()) {
      const FlowDefinition& own = flow->definition();
      const Expression gain = derivative(own.weight, time_input()) / (own.shrinkage + own.mu * own.weight);
      starts = {flow->oracles().start(), flow->oracles().dual(flow->oracles().start())};
      noises_ = {
          0, std::sqrt(grid.step_size) * gain * Expression::input({increment_tile, 0}, flow->dimension())};
    } else {
      starts = sde_->as_formulas()->starts;
      noises_ = sde_->noise_formulas();
    }
    has_part(noises_, [&](const Node& part) {
      if (part.op == Op::variable && part.variable.tile == increment_tile) drivers_.push_back(part.variable);
      return false;
    });
    describe_states(starts);
    find_feasible_states(examined);
  }

  bool is_continuous() const override { return true; }

  bool is_stationary(std::span<const Expression> formulas) const override {
    return !noise.changes && std::ranges::none_of(drifts_, reads_time) &&
           std::ranges::none_of(noises_, reads_time) && std::ranges::none_of(formulas, reads_time);
  }

  Transition transition(double t, Index /*history*/, NoiseUse use) const override {
    const auto problem = std::make_shared<UnknownProblem>(functions, true);
    const auto now = std::make_shared<Reader>(reader(*problem, t, any_values(*problem), use));
    bool is_finite = true;
    for (std::size_t i = 0; i < drifts_.size(); ++i) {
      const Vec drift = read(*now, drifts_[i], "drift", i);
      const Vec kick = use == NoiseUse::none ? Vec{} : read(*now, noises_[i], "diffusion", i);
      problem->symbols.label(drift, layout_[i].name + "'");
      is_finite = is_finite && square(drift + kick).is_finite();
    }
    const auto change = [this, now, use](const Expression& energy) {
      now->scalar(energy);
      return now->scalar(generator(energy.symbolic(), use != NoiseUse::none));
    };
    return {problem,
            1,
            now,
            change,
            [this, now] { return now->scalar(ledger_excess()); },
            now->vector(variables_[0]),
            {},
            is_finite};
  }

  StateLayout moving_states() const override {
    const std::vector<bool> needed = needed_states({variables_[0]}, variables_, drifts_);
    StateLayout states;
    for (std::size_t i = 0; i < needed.size(); ++i) {
      if (needed[i]) states.push_back(layout_[i]);
    }
    return states;
  }

  Expression ahead(const Expression& formula) const override { return formula; }
  std::vector<Expression> queries() const override { return gradient_points(drifts_); }
  bool is_point(const Expression& state) const override {
    return any_states_[std::ranges::find(variables_, state) - variables_.begin()].origin == 1;
  }

 private:
  std::vector<Vec> any_values(UnknownProblem& problem) const {
    std::vector<Vec> values;
    for (const AnyState& state : any_states_)
      problem.symbols.label(values.emplace_back(state.on(problem)), state.name);
    return values;
  }

  Reader reader(UnknownProblem& problem, double t, std::vector<Vec> values, NoiseUse use) const {
    std::vector<Vec> kicks(drivers_.size());
    for (std::size_t j = 0; j < kicks.size() && use != NoiseUse::none; ++j)
      kicks[j] =
          problem.noise(kicks.size() > 1 ? fmt::format("dW{}", j + 1) : "dW", 0, noise.variance(t), true);
    return {problem, {[this, t, values = std::move(values), kicks = std::move(kicks)](const Node& node) {
              if (node.uniform) return Value{.number = t};
              if (node.variable.tile == increment_tile)
                return Value::of(kicks[std::ranges::find(drivers_, node.variable) - drivers_.begin()]);
              return Value::of(values.at(std::ranges::find(variables_, node.variable,
                                                           [](const Expression& v) { return v->variable; }) -
                                         variables_.begin()));
            }}};
  }

  Vec read(Reader& reader, const Expression& formula, const char* what, std::size_t state) const {
    try {
      return reader.vector(formula);
    } catch (const Unreadable& error) {
      throw Unreadable(fmt::format("the {} of {} is not linear in its oracles: {}", what, layout_[state].name,
                                   error.what()));
    }
  }

  void describe_states(const std::vector<Expression>& starts) {
    UnknownProblem problem(functions, true);
    Reader constants = reader(problem, grid.start, {}, NoiseUse::none);
    std::vector<Vec> values;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      // A claim is about any state, so a start that is a list of numbers does no harm.
      const bool is_listed = starts[i].is(Oracle::typed_vector);
      values.push_back(is_listed ? (i == 0 ? problem.start() : Vec{})
                                 : read(constants, starts[i], "start", i));
    }
    Reader first = reader(problem, grid.start + grid.step_size, values, NoiseUse::none);
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const bool is_zero = values[i].is_zero();
      AnyState& state = any_states_.emplace_back(AnyState::like(
          layout_[i].name, is_zero ? read(first, drifts_[i], "drift", i) : values[i], problem));
      state.is_feasible = state.is_feasible && !is_zero && !starts[i].is(Oracle::typed_vector) &&
                          (noises_[i].is(0) || !noise.is_present);
      if (is_zero) state.size /= std::sqrt(functions.smoothness);
    }
  }

  /// A state stays in the set if its drift points at the set.
  void find_feasible_states(const std::vector<double>& examined) {
    for (auto t = examined.begin();
         t != examined.end() && std::ranges::any_of(any_states_, &AnyState::is_feasible);) {
      UnknownProblem problem(functions, true);
      const std::vector<Vec> values = any_values(problem);
      Reader now = reader(problem, *t++, values, NoiseUse::none);
      for (std::size_t i = 0; i < values.size(); ++i) {
        const Vec drift = read(now, drifts_[i], "drift", i);
        if (!any_states_[i].is_feasible || drift.is_zero() || !square(drift).is_finite() ||
            problem.is_feasible(values[i] + (0.5 / problem.symbols.size_of(drift)) * drift))
          continue;
        any_states_[i].is_feasible = false;
        t = examined.begin();
      }
    }
  }

  Expression along(const Expression& formula, std::span<const Expression> tangents) const {
    std::vector<Expression> symbolic;
    std::ranges::transform(tangents, std::back_inserter(symbolic), &Expression::symbolic);
    return derivative(formula, variables_, symbolic);
  }

  Expression generator(const Expression& energy, bool with_noise) const {
    // These have no derivative that the class bounds, though on a quadratic problem it folds to zero.
    const auto has_curvature = [](const Expression& formula) {
      return has_part(formula, [](const Node& part) {
        return part.is(Oracle::hessian) || part.is(Oracle::mirror_slope);
      });
    };
    if (has_curvature(energy) || !is_differentiable(energy))
      throw Unreadable("it has no derivative that the class bounds");
    if (has_condition({&energy, 1})) throw Unreadable("it has a condition, at which it may jump");
    Expression rate = derivative(energy, time_input()) + along(energy, drifts_);
    for (const Variable driver : with_noise ? drivers_ : std::vector<Variable>{}) {
      Rewriter alone([&](const Expression& part, const std::vector<Expression>& inner) {
        const bool is_other =
            part->op == Op::variable && part->variable.tile == increment_tile && part->variable != driver;
        return is_other ? Expression(0).spread_to(part->components) : rebuilt(part, inner);
      });
      std::vector<Expression> kicks;
      for (const Expression& row : noises_) kicks.push_back(alone(row.symbolic()));
      const Expression slope = along(energy, kicks);
      if (has_curvature(slope))
        throw Unreadable("its Itô term needs a third derivative, which the class does not bound");
      rate = rate + along(slope, kicks) / 2;
    }
    return rate;
  }

  /// The allowance of a flow is its Itô term, so only the drift is left to decide.
  Expression ledger_excess() const {
    const MirrorFlow& flow = *sde_->as_flow();
    const FlowDefinition& own = flow.definition();
    const Oracles& oracles = flow.oracles();
    const Expression& y = variables_[1];
    const Expression price = own.anchored
                                 ? oracles.coupling(y) + dot(y, oracles.optimum() - oracles.mirror(y))
                                 : oracles.coupling(y);
    const Expression energy =
        own.weight * oracles.gap(variables_[0]) + (own.shrinkage + own.mu * own.weight) * oracles.coupling(y);
    return (generator(energy.symbolic(), false) - derivative(own.shrinkage, time_input()) * price) /
           own.weight;
  }

  std::shared_ptr<const Sde> sde_;
  StateLayout layout_;
  std::vector<Expression> variables_;
  std::vector<Expression> drifts_;
  std::vector<Expression> noises_;
  std::vector<Variable> drivers_;
  std::vector<AnyState> any_states_;
};

}  // namespace

std::shared_ptr<const Dynamics> diffusion_of(std::shared_ptr<const Sde> sde, const FunctionClass& functions,
                                             const NoiseClass& noise, const TimeGrid& grid,
                                             const std::vector<double>& examined) {
  return std::make_shared<Diffusion>(std::move(sde), functions, noise, grid, examined);
}

}  // namespace mirrorflow::proof
