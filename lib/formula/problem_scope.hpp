#pragma once

#include <mirrorflow/lib/formula/oracles.hpp>
#include <mirrorflow/lib/formula/parser.hpp>
#include <mirrorflow/lib/formula/passes/rotation.hpp>

namespace mirrorflow {

/// Adds what formulas may say of a problem: objective, grad, hess, mirror, dual, gap, coupling, dot, norm,
/// dualnorm, sum, optimum, x0, L, mu and mu_problem. Vectors are in the problem's working basis.
void add_problem_names(Scope& scope, const Oracles& oracles, double mu);
inline void add_problem_names(Scope& scope, const std::shared_ptr<const Problem>& problem, double mu) {
  add_problem_names(scope, Oracles(problem), mu);
}

/// Adds L alone. Like `optimum`, one that is not known is refused only in a formula that reads it.
void add_smoothness(Scope& scope, const Problem& problem);

/// Adds a function whose arguments must all be vectors.
void add_vector_function(Scope& scope, const std::string& name, std::size_t arity,
                         std::function<Expression(std::span<const Expression>)> build);

/// The value of a formula that reads nothing but t: one entry for a scalar.
Vector value_of(const Expression& formula, double t);

}  // namespace mirrorflow
