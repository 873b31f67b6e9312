#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>

#include <algorithm>

namespace mirrorflow {

void add_vector_function(Scope& scope, const std::string& name, std::size_t arity,
                         std::function<Expression(std::span<const Expression>)> build) {
  if (scope.values.contains(name)) refuse("the name \"{}\" is taken by a function; choose another", name);
  scope.functions[name] = {
      arity, [name, build = std::move(build)](std::span<const Expression> arguments) {
        if (std::ranges::any_of(arguments,
                                [](const Expression& argument) { return argument->components == 0; })) {
          refuse("{} takes {}, and this is a scalar", name, arguments.size() == 1 ? "a vector" : "vectors");
        }
        return build(arguments);
      }};
}

void add_smoothness(Scope& scope, const Problem& problem) {
  if (problem.has_smoothness())
    return scope.define_if_read("L", Expression::parameter("L", problem.smoothness()));
  if (scope.values.emplace("L", 0).second) scope.unreadable["L"] = problem.why_no_smoothness();
}

void add_problem_names(Scope& scope, const Oracles& oracles, double mu) {
  using In = std::span<const Expression>;
  const auto add = [&](const char* name, Expression (Oracles::*oracle)(const Expression&) const) {
    add_vector_function(scope, name, 1, [oracles, oracle](In in) { return (oracles.*oracle)(in[0]); });
  };
  add("grad", &Oracles::grad);
  add_vector_function(scope, "hess", 2, [oracles](In in) { return oracles.hess(in[0], in[1]); });
  add("mirror", &Oracles::mirror);
  add("dual", &Oracles::dual);
  add("gap", &Oracles::gap);
  add("coupling", &Oracles::coupling);
  add_vector_function(scope, "dot", 2, [](In in) { return dot(in[0], in[1]); });
  add_vector_function(scope, "sum", 1, [](In in) { return sum(in[0]); });
  add_vector_function(scope, "norm", 1, [](In in) { return norm(in[0]); });
  add_vector_function(scope, "dualnorm", 1,
                      [oracles](In in) { return sqrt(oracles.dual_norm_squared(in[0])); });

  const Problem& problem = oracles.problem();
  // A late name, which a user's own may hide.
  scope.functions["objective"] = {1,
                                  [oracles](In in) {
                                    if (in[0]->components == 0)
                                      refuse("objective takes a vector, and this is a scalar");
                                    return oracles.objective(in[0]);
                                  },
                                  false};
  scope.define("optimum", problem.is_solved() ? oracles.optimum() : 0);
  if (!problem.is_solved())
    scope.unreadable["optimum"] = "the optimum is not known: " + problem.why_unsolved();
  scope.define("x0", oracles.start());
  if (scope.values.contains("L")) refuse("the name \"L\" is taken; choose another");
  add_smoothness(scope, problem);
  scope.define("mu", Expression::parameter("mu", mu));
  scope.fallbacks.emplace("mu_problem", Expression::parameter("mu_problem", problem.convexity()));
}

Vector value_of(const Expression& formula, double t) {
  const Program program({formula});
  Vector value(program.output_columns());
  program.run({t, 0}, {}, into(value));
  return value;
}

}  // namespace mirrorflow
