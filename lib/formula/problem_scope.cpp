#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>
#include <mirrorflow/lib/tile/finite_difference.hpp>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace mirrorflow {

namespace {

using Arguments = std::span<const Expression>;
using Tiles = std::span<const TileIn>;
using Function = std::shared_ptr<const TileFunction>;
using Rule = std::function<Expression(Arguments, Arguments)>;

const std::string typed_vector = "a typed vector";

Function make(std::string name, Index components, std::function<void(Tiles, TileOut)> evaluate,
              Rule rule = {}, double hidden_size = 0) {
  return std::make_shared<TileFunction>(
      TileFunction{std::move(name), components, std::move(evaluate), std::move(rule), hidden_size});
}

Expression dot_of(const Expression& u, const Expression& v) { return Expression::apply(Op::sum, u * v); }

/// f(x, v), linear in v. Its change with x is zero if `constant`, else taken from differences.
Function slope_function(const std::string& name, Index size, bool constant,
                        const std::function<void(TileIn, TileIn, TileOut)>& slope) {
  const auto evaluate = [slope](Tiles in, TileOut out) { slope(in[0], in[1], out); };
  const Function plain = make(name, size, evaluate);
  const Function bend = make("the slope of " + name, size, [slope](Tiles in, TileOut out) {
    directional_difference([&](TileIn at, TileOut value) { slope(at, in[1], value); }, in[0], in[2], out);
  });
  return make(name, size, evaluate, [=](Arguments at, Arguments change) {
    const Expression linear = change[1].is(0) ? 0 : Expression::call(plain, {at[0], change[1]});
    return constant || change[0].is(0) ? linear : linear + Expression::call(bend, {at[0], at[1], change[0]});
  });
}

Rule through(const Function& slope) {
  return [slope](Arguments at, Arguments change) { return Expression::call(slope, {at[0], change[0]}); };
}

Expression named_vector(const std::string& name, const Vector& values) {
  return Expression::call(
      make(name, values.size(),
           [values](Tiles, TileOut out) { map_tile(out, [](auto v) { return v; }, values); }),
      {});
}

/// How a part behaves when all vectors are turned.
enum class Turning : std::uint8_t { unchanged, turned, product_of_turned, neither };

Turning turning_of(const Expression& part, std::unordered_map<const Node*, Turning>& known) {
  using enum Turning;
  if (const auto found = known.find(&*part); found != known.end()) return found->second;
  std::vector<Turning> in;
  for (const Expression& argument : part->arguments) in.push_back(turning_of(argument, known));
  const Turning natural = part->components > 0 ? turned : unchanged;
  const auto count = [&](Turning wanted) { return static_cast<std::size_t>(std::ranges::count(in, wanted)); };
  Turning result = neither;
  if (part->op == Op::call) {
    const auto vectors = std::ranges::count_if(
        part->arguments, [](const Expression& argument) { return argument->components > 0; });
    if (part->function->name != typed_vector && std::cmp_equal(count(turned), vectors) && count(neither) == 0)
      result = natural;
  } else if (in.empty() || part.is(0)) {
    result = natural;
  } else if (part->op == Op::sum) {
    result = in[0] == product_of_turned ? unchanged : neither;
  } else if (count(unchanged) == in.size()) {
    result = unchanged;  // also a scalar spread over a vector, which may only scale another
  } else if (part->op == Op::multiply && count(turned) == 2) {
    result = product_of_turned;
  } else {
    const bool linear = count(turned) == in.size() &&
                        (part->op == Op::add || part->op == Op::subtract || part->op == Op::negate);
    const bool scaled = count(turned) == 1 && count(unchanged) == 1 &&
                        (part->op == Op::multiply || (part->op == Op::divide && in[0] == turned) ||
                         (part->op == Op::gate && in[1] == turned));
    if (linear || scaled) result = turned;
  }
  return known[&*part] = result;
}

}  // namespace

void add_vector_function(Scope& scope, const std::string& name, std::size_t arity,
                         std::function<Expression(Arguments)> build) {
  if (scope.values.contains(name)) refuse("the name \"{}\" is taken by a function; choose another", name);
  scope.functions[name] = {
      arity, [name, build = std::move(build)](Arguments arguments) {
        if (std::ranges::any_of(arguments,
                                [](const Expression& argument) { return argument->components == 0; })) {
          refuse("{} takes {}, and this is a scalar", name, arguments.size() == 1 ? "a vector" : "vectors");
        }
        return build(arguments);
      }};
}

void add_problem_names(Scope& scope, const std::shared_ptr<const Problem>& problem, double mu) {
  const Index d = problem->dimension();
  const Geometry& geometry = problem->geometry();
  const Expression optimum = named_vector("optimum", problem->optimum());
  const Function hess = slope_function(
      "hess", d, problem->objective().is_quadratic(),
      [problem](TileIn x, TileIn v, TileOut out) { problem->objective().curvature(x, v, out); });
  const Function mirror_slope = slope_function("the slope of mirror", d, geometry.is_whole_space(),
                                               [problem](TileIn y, TileIn v, TileOut out) {
                                                 Scratch w(y);
                                                 problem->geometry().to_primal(y, w);
                                                 problem->geometry().primal_slope({w, y}, v, out);
                                               });
  const Function dual_slope = slope_function(
      "the slope of dual", d, geometry.is_projection(),
      [problem](TileIn x, TileIn v, TileOut out) { problem->geometry().dual_slope(x, v, out); });

  const Function grad = make(
      "grad", d, [problem](Tiles in, TileOut out) { problem->objective().gradient(in[0], out); },
      through(hess));
  const Function mirror = make(
      "mirror", d, [problem](Tiles in, TileOut out) { problem->geometry().to_primal(in[0], out); },
      through(mirror_slope));
  const Function dual = make(
      "dual", d, [problem](Tiles in, TileOut out) { problem->geometry().to_dual(in[0], out); },
      through(dual_slope));
  const Function gap = make(
      "gap", 0, [problem](Tiles in, TileOut out) { out = problem->gap(in[0]); },
      [grad](Arguments at, Arguments change) { return dot_of(Expression::call(grad, {at[0]}), change[0]); },
      problem->gap_resolution(16 * epsilon) / epsilon);
  const Function coupling = make(
      "coupling", 0,
      [problem](Tiles in, TileOut out) {
        Scratch w(in[0]);
        problem->geometry().to_primal(in[0], w);
        out = problem->coupling({w, in[0]});
      },
      [mirror, optimum](Arguments at, Arguments change) {
        return dot_of(Expression::call(mirror, {at[0]}) - optimum, change[0]);
      },
      geometry.is_projection() ? 0 : 16);
  const Function dual_norm = make("dualnorm", 0, [problem](Tiles in, TileOut out) {
    out = problem->geometry().dual_norm_squared(in[0]);
  });

  for (const Function& function : {grad, hess, mirror, dual, gap, coupling}) {
    // A map that is the identity here costs no copy.
    const bool identity =
        (function == dual && geometry.is_projection()) || (function == mirror && geometry.is_whole_space());
    add_vector_function(scope, function->name, function == hess ? 2 : 1, [=](Arguments in) {
      return identity ? in[0] : Expression::call(function, {in.begin(), in.end()});
    });
  }
  add_vector_function(scope, "dot", 2, [](Arguments in) { return dot_of(in[0], in[1]); });
  add_vector_function(scope, "sum", 1, [](Arguments in) { return Expression::apply(Op::sum, in[0]); });
  add_vector_function(scope, "norm", 1,
                      [](Arguments in) { return Expression::apply(Op::sqrt, dot_of(in[0], in[0])); });
  add_vector_function(scope, "dualnorm", 1, [dual_norm](Arguments in) {
    return Expression::apply(Op::sqrt, Expression::call(dual_norm, {in[0]}));
  });
  scope.define("optimum", optimum);
  scope.define("x0", named_vector("x0", problem->start()));
  scope.define("L", problem->smoothness());
  scope.define("mu", mu);
  scope.fallbacks.emplace("mu_problem", problem->convexity());
}

Expression constant_vector(const Vector& values) { return named_vector(typed_vector, values); }

Expression turned_to_user_basis(const Expression& vector, const std::shared_ptr<const Problem>& rotated) {
  if (vector.is(0)) return vector;
  const Function turn = make(
      "a change of basis", rotated->dimension(),
      [rotated](Tiles in, TileOut out) { rotated->to_user_basis(in[0], out); },
      [rotated](Arguments, Arguments change) { return turned_to_user_basis(change[0], rotated); });
  return Expression::call(turn, {vector});
}

Vector value_of(const Expression& formula, double t) {
  const Program program({formula});
  Vector value(program.output_columns());
  program.run({t, 0}, {}, into(value));
  return value;
}

bool commutes_with_rotation(const Expression& formula) {
  std::unordered_map<const Node*, Turning> known;
  return turning_of(formula, known) == (formula->components > 0 ? Turning::turned : Turning::unchanged);
}

}  // namespace mirrorflow
