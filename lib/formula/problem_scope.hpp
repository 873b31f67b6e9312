#pragma once

#include <mirrorflow/lib/formula/parser.hpp>
#include <mirrorflow/lib/problem.hpp>

namespace mirrorflow {

/// Adds what formulas may say of a problem: grad, hess, mirror, dual, gap, coupling, dot, norm, dualnorm,
/// sum, optimum, x0, L, mu and mu_problem. Vectors are in the problem's working basis.
void add_problem_names(Scope& scope, const std::shared_ptr<const Problem>& problem, double mu);

/// Adds a function whose arguments must all be vectors.
void add_vector_function(Scope& scope, const std::string& name, std::size_t arity,
                         std::function<Expression(std::span<const Expression>)> build);

/// The same vector in every lane.
Expression constant_vector(const Vector& values);

/// A vector of the rotated problem's basis, in the user's.
Expression turned_to_user_basis(const Expression& vector, const std::shared_ptr<const Problem>& rotated);

/// The value of a formula that reads nothing but t: one entry for a scalar.
Vector value_of(const Expression& formula, double t);

/// Whether turning all its vectors turns the formula's value with them (or leaves a scalar as it is), so that
/// it may run in a rotated problem's basis.
bool commutes_with_rotation(const Expression& formula);

}  // namespace mirrorflow
