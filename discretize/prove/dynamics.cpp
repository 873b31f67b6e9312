#include <mirrorflow/discretize/prove/dynamics.hpp>

#include <algorithm>

namespace mirrorflow::proof {

AnyState AnyState::like(std::string name, const Vec& value, const UnknownProblem& problem) {
  const bool is_dual = !problem.is_euclidean() && problem.symbols.has(Symbols::Kind::dual, value);
  return {std::move(name), value[Symbols::optimum_symbol],
          is_dual ? Symbols::Kind::dual : Symbols::Kind::primal, problem.symbols.size_of(value),
          problem.functions().constraint != Constraint::none && problem.is_feasible(value)};
}

Vec AnyState::on(UnknownProblem& problem) const {
  Symbols::Symbol symbol{.role = origin == 1 ? name + " - x*" : name, .kind = kind, .size = size};
  if (is_feasible) return problem.feasible_point(std::move(symbol));
  return (origin == 1 ? UnknownProblem::optimum() : Vec{}) + problem.symbols.add(std::move(symbol));
}

std::vector<bool> needed_states(std::vector<Expression> formulas, std::span<const Expression> variables,
                                std::span<const Expression> changes) {
  std::vector<bool> needed(variables.size());
  for (bool grew = true; grew;) {
    grew = false;
    for (Expression& formula : formulas) formula = formula.symbolic();
    for (std::size_t i = 0; i < variables.size(); ++i) {
      if (needed[i] || !has_part(formulas, [&](const Node& part) { return &part == &*variables[i]; }))
        continue;
      needed[i] = grew = true;
      formulas.push_back(changes[i].symbolic());
    }
  }
  return needed;
}

std::vector<Expression> gradient_points(std::span<const Expression> formulas) {
  std::vector<Expression> points;
  has_part(formulas, [&](const Node& part) {
    if ((part.is(Oracle::gradient) || part.is(Oracle::noisy_gradient)) &&
        !std::ranges::contains(points, part.arguments[0]))
      points.push_back(part.arguments[0]);
    return false;
  });
  return points;
}

}  // namespace mirrorflow::proof
