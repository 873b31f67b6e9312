#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>
#include <mirrorflow/sde/integrators/inlined_equation.hpp>

#include <algorithm>

namespace mirrorflow {
namespace {

using Formulas = std::vector<Expression>;

/// The formulas of an SDE read these tiles. The integrator's rule has other uses for their numbers.
enum FormulaTile : std::uint8_t { formula_state, formula_weights, formula_direction };

Formulas replaced(const Formulas& formulas,
                  const std::function<Expression(const Expression& input)>& value_of) {
  Rewriter rewriter([&](const Expression& part, const Formulas& inner) {
    return part->op == Op::variable ? value_of(part) : rebuilt(part, inner);
  });
  Formulas results;
  for (const Expression& formula : formulas) results.push_back(rewriter(formula));
  return results;
}

class EquationInliner {
 public:
  EquationInliner(const SdeFormulas& sde, NoiseKind noise) : sde_(sde), noise_(noise) {}

  /// The components of `whole` that `like` stands for, in its shape.
  Expression slice(const Expression& whole, const Expression& like) {
    if (whole->components == 0) return scalar(whole);
    const std::tuple key(&*whole, like->variable.index, like->components);
    if (const auto found = slices_.find(key); found != slices_.end()) return found->second;
    Expression result;
    if (whole->op == Op::variable) {
      result = Expression::input({whole->variable.tile, like->variable.index}, like->components);
    } else if (whole->op == Op::spread) {
      result = scalar(whole->arguments[0]);
    } else if (whole->op == Op::call) {
      const auto place = [](const Expression& state) { return state->variable.index; };
      result = called(
          whole)[std::ranges::lower_bound(sde_.variables, place(like), {}, place) - sde_.variables.begin()];
    } else {
      Formulas inner;
      for (const Expression& argument : whole->arguments) inner.push_back(slice(argument, like));
      result = rebuilt(whole, inner);
    }
    return slices_[key] = result;
  }

 private:
  Expression scalar(const Expression& part) {
    if (part->uniform) return part;
    const std::tuple key(&*part, Index{-1}, Index{0});
    if (const auto found = slices_.find(key); found != slices_.end()) return found->second;
    Formulas inner;
    if (part->op != Op::sum) {
      for (const Expression& argument : part->arguments) inner.push_back(scalar(argument));
      return slices_[key] = rebuilt(part, inner);
    }
    Expression total = 0;
    for (const Expression& state : sde_.variables)
      total = total + sum(slice(part->arguments[0], state).spread_to(state->components));
    return slices_[key] = total;
  }

  /// A formula for each state. See Equation for the arguments.
  const Formulas& called(const Expression& call) {
    if (const auto found = calls_.find(&*call); found != calls_.end()) return found->second;
    const Formulas& in = call->arguments;
    return calls_[&*call] = replaced(meaning(call->function->oracle), [&](const Expression& input) {
             constexpr std::array argument_of_tile{1, 3, 4};
             if (input->uniform) return in[0];
             return slice(in[argument_of_tile.at(input->variable.tile)], input).spread_to(input->components);
           });
  }

  Formulas meaning(Oracle oracle) const {
    if (oracle == Oracle::diffusion) return sde_.noise;
    if (oracle == Oracle::diffusion_slope) return slopes(sde_.noise, sde_.variables_in(formula_direction));
    if (oracle == Oracle::ito_correction) return with_correction(Formulas(sde_.variables.size()));
    return sde_.stratonovich ? with_correction(sde_.drift) : sde_.drift;
  }

  Formulas slopes(Formulas formulas, const Formulas& direction) const {
    for (Expression& formula : formulas) formula = derivative(formula, sde_.variables, direction);
    return formulas;
  }

  /// See Sde::ito_correction().
  Formulas with_correction(Formulas drift) const {
    const bool at_once = noise_ == NoiseKind::diagonal;
    for (Index k = 0; k < (at_once ? 1 : sde_.drivers); ++k) {
      Formulas column = replaced(sde_.noise, [&](const Expression& input) {
        if (input->variable.tile != formula_weights) return input;
        return Expression(at_once || input->variable.index == k ? 1 : 0).spread_to(input->components);
      });
      for (std::size_t i = 0; i < column.size(); ++i)
        column[i] = column[i].spread_to(sde_.variables[i]->components);
      const Formulas change = slopes(column, column);
      for (std::size_t i = 0; i < drift.size(); ++i) drift[i] = drift[i] + 0.5 * change[i];
    }
    return drift;
  }

  const SdeFormulas& sde_;
  NoiseKind noise_;
  std::map<std::tuple<const Node*, Index, Index>, Expression> slices_;
  std::map<const Node*, Formulas> calls_;
};

}  // namespace

std::optional<Rule> with_equation_inlined(const Rule& rule, const SdeFormulas& sde, NoiseKind noise) {
  // Larger systems have long enough steps as they are, and would keep a compiler for many seconds.
  constexpr std::size_t most_states = 1024;
  constexpr Index most_corrected_drivers = 8;
  if (sde.variables.size() > most_states) return std::nullopt;
  const Expression& next = rule.states[0].next;
  const auto takes_slopes = [](const Node& part) {
    return part.is(Oracle::diffusion_slope) || part.is(Oracle::ito_correction);
  };
  if (sde.stratonovich || has_part(next, takes_slopes)) {
    const bool has_few_columns =
        noise == NoiseKind::diagonal || (!sde.has_vectors() && sde.drivers <= most_corrected_drivers);
    if (!has_few_columns || !std::ranges::all_of(sde.noise, is_differentiable)) return std::nullopt;
  }
  EquationInliner inliner(sde, noise);
  Rule inlined{rule.step_numbers};
  for (const Expression& state : sde.variables)
    inlined.states.push_back({"", state, state, inliner.slice(next, state)});
  return inlined;
}

}  // namespace mirrorflow
