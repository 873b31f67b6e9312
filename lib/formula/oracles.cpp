#include <mirrorflow/lib/formula/oracles.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/tile/finite_difference.hpp>

#include <utility>

namespace mirrorflow {
namespace {

using Arguments = std::span<const Expression>;
using Tiles = std::span<const TileIn>;
using Function = std::shared_ptr<const TileFunction>;
using Slope = std::function<Expression(Arguments, Arguments)>;

Function make(Oracle oracle, std::string name, Index components, std::function<void(Tiles, TileOut)> evaluate,
              Slope slope = {}, double hidden_size = 0) {
  return std::make_shared<TileFunction>(
      TileFunction{std::move(name), components, std::move(evaluate), std::move(slope), hidden_size, oracle});
}

/// f(x, v), linear in v. Its change with x is zero if `constant`, else taken from differences.
Function slope_function(Oracle oracle, const std::string& name, Index size, bool constant,
                        const std::function<void(TileIn, TileIn, TileOut)>& slope) {
  const auto evaluate = [slope](Tiles in, TileOut out) { slope(in[0], in[1], out); };
  const Function plain = make(oracle, name, size, evaluate);
  const Function bend = make(Oracle::unknown, "the slope of " + name, size, [slope](Tiles in, TileOut out) {
    directional_difference([&](TileIn at, TileOut value) { slope(at, in[1], value); }, in[0], in[2], out);
  });
  return make(oracle, name, size, evaluate, [=](Arguments at, Arguments change) {
    const Expression linear = change[1].is(0) ? 0 : Expression::call(plain, {at[0], change[1]});
    return constant || change[0].is(0) ? linear : linear + Expression::call(bend, {at[0], at[1], change[0]});
  });
}

Slope through(const Function& slope) {
  return [slope](Arguments at, Arguments change) { return Expression::call(slope, {at[0], change[0]}); };
}

Slope along(const Function& gradient, const Expression& less = 0) {
  return [gradient, less](Arguments at, Arguments change) {
    return dot(Expression::call(gradient, {at[0]}) - less, change[0]);
  };
}

Expression named_vector(Oracle oracle, const std::string& name, const std::shared_ptr<const Vector>& values) {
  const auto fill = [values](Tiles, TileOut out) { map_tile(out, [](auto v) { return v; }, *values); };
  return Expression::call(make(oracle, name, values->size(), fill), {});
}

thread_local const Tile* other_starts = nullptr;

Expression start_of(const std::shared_ptr<const Problem>& problem) {
  const auto fill = [problem](Tiles, TileOut out) {
    if (other_starts == nullptr) return map_tile(out, [](auto v) { return v; }, problem->start());
    if (other_starts->rows() == 1)
      return map_tile(out, [](auto v) { return v; }, Vector(other_starts->row(0)));
    out = *other_starts;
  };
  return Expression::call(make(Oracle::start, "x0", problem->dimension(), fill), {});
}

}  // namespace

OtherStarts::OtherStarts(const Tile* starts) : outer_(std::exchange(other_starts, starts)) {}
OtherStarts::~OtherStarts() { other_starts = outer_; }

Oracles::Oracles(std::shared_ptr<const Problem> problem)
    : problem_(std::move(problem)), start_(start_of(problem_)) {
  const Index d = problem_->dimension();
  const Geometry& geometry = problem_->geometry();
  const auto mirror_slope = [p = problem_](TileIn y, TileIn v, TileOut out) {
    Scratch w(y);
    p->geometry().to_primal(y, w);
    p->geometry().primal_slope({w, y}, v, out);
  };
  const auto dual_slope = [p = problem_](TileIn x, TileIn v, TileOut out) {
    p->geometry().dual_slope(x, v, out);
  };
  hess_ = slope_function(
      Oracle::hessian, "hess", d, problem_->objective().is_quadratic(),
      [p = problem_](TileIn x, TileIn v, TileOut out) { p->objective().curvature(x, v, out); });
  grad_ = make(
      Oracle::gradient, "grad", d,
      [p = problem_](Tiles in, TileOut out) { p->objective().gradient(in[0], out); }, through(hess_));
  objective_ = make(
      Oracle::objective, "objective", 0, [p = problem_](Tiles in, TileOut out) { out = p->value(in[0]); },
      along(grad_));
  TileFunction mirror = *make(
      Oracle::mirror, "mirror", d,
      [p = problem_](Tiles in, TileOut out) { p->geometry().to_primal(in[0], out); },
      through(slope_function(Oracle::mirror_slope, "the slope of mirror", d, geometry.is_whole_space(),
                             mirror_slope)));
  if (geometry.primal_formula(start_))
    mirror.definition = [p = problem_](Arguments in) { return p->geometry().primal_formula(in[0]).value(); };
  mirror.keeps_lanes_apart = geometry.keeps_lanes_apart();
  mirror_ = std::make_shared<TileFunction>(std::move(mirror));
  dual_ = make(
      Oracle::dual, "dual", d, [p = problem_](Tiles in, TileOut out) { p->geometry().to_dual(in[0], out); },
      through(slope_function(Oracle::unknown, "the slope of dual", d, geometry.is_projection(), dual_slope)));
  dual_norm_squared_ = make(Oracle::dual_norm_squared, "dualnorm", 0, [p = problem_](Tiles in, TileOut out) {
    out = p->geometry().dual_norm_squared(in[0]);
  });

  if (!problem_->is_solved()) return;
  optimum_ = named_vector(Oracle::optimum, "optimum", {problem_, &problem_->optimum()});
  gap_ = make(
      Oracle::gap, "gap", 0, [p = problem_](Tiles in, TileOut out) { out = p->gap(in[0]); }, along(grad_),
      problem_->gap_resolution(16 * epsilon) / epsilon);
  const auto coupling = [p = problem_](Tiles in, TileOut out) {
    Scratch w(in[0]);
    p->geometry().to_primal(in[0], w);
    // On the simplex y may drift far along (1, 1, ...), which would cancel and leave its rounding.
    Scratch y(in[0]);
    y = in[0];
    p->geometry().drop_idle_part(w, y);
    out = p->coupling({w, y});
  };
  coupling_ = make(Oracle::coupling, "coupling", 0, coupling, along(mirror_, optimum_),
                   geometry.is_projection() ? 0 : 16);
}

Expression Oracles::objective(const Expression& x) const {
  if (!problem_->is_solved()) return Expression::call(objective_, {x});
  return gap(x) + Expression::parameter(optimal_value_name, problem_->optimal_value());
}

Expression Oracles::grad(const Expression& x) const { return Expression::call(grad_, {x}); }

Expression Oracles::hess(const Expression& x, const Expression& v) const {
  return Expression::call(hess_, {x, v});
}

Expression Oracles::mirror(const Expression& y) const {
  return problem_->geometry().is_whole_space() ? y : Expression::call(mirror_, {y});
}

Expression Oracles::dual(const Expression& x) const {
  return problem_->geometry().is_projection() ? x : Expression::call(dual_, {x});
}

Expression Oracles::dual_norm_squared(const Expression& gradient) const {
  return Expression::call(dual_norm_squared_, {gradient});
}

Expression Oracles::gap(const Expression& x) const {
  problem_->need_optimum("gap");
  return Expression::call(gap_, {x});
}

Expression Oracles::coupling(const Expression& y) const {
  problem_->need_optimum("coupling");
  return Expression::call(coupling_, {y});
}

Expression Oracles::optimum() const {
  problem_->need_optimum("this");
  return optimum_;
}

Expression constant_vector(const Vector& values) {
  return named_vector(Oracle::typed_vector, "a typed vector", std::make_shared<const Vector>(values));
}

Expression turned_to_user_basis(const Expression& vector, const std::shared_ptr<const Problem>& rotated) {
  if (vector.is(0)) return vector;
  const Function turn = make(
      Oracle::unknown, "a change of basis", rotated->dimension(),
      [rotated](Tiles in, TileOut out) { rotated->to_user_basis(in[0], out); },
      [rotated](Arguments, Arguments change) { return turned_to_user_basis(change[0], rotated); });
  return Expression::call(turn, {vector});
}

}  // namespace mirrorflow
