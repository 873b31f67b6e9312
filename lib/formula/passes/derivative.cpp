#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>

#include <algorithm>
#include <unordered_map>

namespace mirrorflow {

namespace {

Expression look_up(const Expression& leaf, std::span<const Expression> variables,
                   std::span<const Expression> values, const Expression& otherwise) {
  if (leaf->op == Op::parameter) {
    const auto found = std::ranges::find(variables, leaf, &Expression::symbolic);
    return found == variables.end() ? otherwise : values[found - variables.begin()];
  }
  if (leaf->op != Op::variable) return otherwise;
  const auto found = std::ranges::find_if(
      variables, [&](const Expression& v) { return v->op == Op::variable && v->variable == leaf->variable; });
  return found == variables.end() ? otherwise : values[found - variables.begin()];
}

/// n where `formula` is base^n written as products, else 0.
int whole_power_of(const Expression& formula, const Expression& base, int depth = 8) {
  if (formula == base) return 1;
  if (formula->op != Op::multiply || depth == 0) return 0;
  const int left = whole_power_of(formula->arguments[0], base, depth - 1);
  const int right = left == 0 ? 0 : whole_power_of(formula->arguments[1], base, depth - 1);
  return right == 0 ? 0 : left + right;
}

bool is_still(const std::vector<Expression>& tangents) {
  return std::ranges::all_of(tangents, [](const Expression& tangent) { return tangent.is(0); });
}

/// 1 where a > b and 0 where a < b. A tie goes to the one that drifts up faster, and to a if neither does.
Expression leads(const Expression& a, const Expression& b, const Expression& a_drift,
                 const Expression& b_drift) {
  const Expression loses_tie = Expression::apply(Op::less, a_drift, b_drift);
  return loses_tie * Expression::apply(Op::less, b, a) +
         (1 - loses_tie) * (1 - Expression::apply(Op::less, a, b));
}

/// `drifts` are the arguments' changes toward the side from which a kink takes its slope.
Expression kink_tangent(const Expression& y, const std::vector<Expression>& tangents,
                        const std::vector<Expression>& drifts) {
  const Expression& a = y->arguments.front();
  const Expression& b = y->arguments.back();
  if (y->op == Op::abs) return chain(tangents[0], 2 * leads(a, 0, drifts[0], 0) - 1);
  const Expression first =
      y->op == Op::max ? leads(a, b, drifts[0], drifts[1]) : leads(b, a, drifts[1], drifts[0]);
  return chain(first, tangents[0]) + chain(1 - first, tangents[1]);
}

/// The tangent of a root's or a power's base. At zero, as in sqrt(abs(x)), a kink's side would make the slope
/// infinite, where 0 is the value that a scheme can use.
Expression base_tangent(const Expression& base, const Expression& tangent) {
  if (tangent.is(0) || !has_part(base, is_kink)) return tangent;
  return chain(Expression::apply(Op::less, 0, base) + Expression::apply(Op::less, base, 0), tangent);
}

Expression tangent_of(const Expression& y, const std::vector<Expression>& tangents) {
  const Expression& a = y->arguments.front();
  const Expression& b = y->arguments.back();
  const Expression& da = tangents.front();
  if (y->op == Op::call) {
    if (!y->function->derivative) refuse("the derivative of {}() is not available", y->function->name);
    return y->function->derivative(y->arguments, tangents);
  }
  if (!is_element_wise(y->op)) return y->op == Op::sum ? sum(da) : da;
  if (is_kink(*y)) return kink_tangent(y, tangents, tangents);
  // The slope of x^n sqrt(x) is finite at zero, where that of its root is not.
  if (y->op == Op::multiply && b->op == Op::sqrt) {
    if (const int n = whole_power_of(a, b->arguments[0]); n > 0) return (1 + 0.5 / n) * da * b;
  }
  const bool has_base = y->op == Op::power || y->op == Op::sqrt;
  return operation(y->op).tangent({y, a, b, has_base ? base_tangent(a, da) : da, tangents.back()});
}

/// A part's change along one fixed direction, which no formula singles out. All kinks take their slopes from
/// that side, so a smooth function that is written with several of them has its own derivatives at a tie.
Expression drift_of(const Expression& part, const std::vector<Expression>& inner) {
  Expression drift = 0;
  if (part->op == Op::variable) {
    drift = 2 + std::sin(static_cast<double>(part->variable.index) + std::sqrt(3 + part->variable.tile));
  } else if (part->op == Op::call || part->op == Op::parameter) {
    drift = 1;  // a call's own derivative may be dear, or unknown
  } else if (!is_still(inner)) {
    drift = tangent_of(part, inner);
  }
  return drift.spread_to(part->components);
}

}  // namespace

Expression derivative(const Expression& formula, std::span<const Expression> variables,
                      std::span<const Expression> tangents) {
  Rewriter drift(drift_of);
  return Rewriter([&](const Expression& part, const std::vector<Expression>& inner) {
    if (is_still(inner)) return look_up(part, variables, tangents, 0).spread_to(part->components);
    if (!is_kink(*part)) return tangent_of(part, inner).spread_to(part->components);
    return kink_tangent(part, inner, {drift(part->arguments.front()), drift(part->arguments.back())})
        .spread_to(part->components);
  })(formula);
}

bool is_kink(const Node& part) { return is_element_wise(part.op) && operation(part.op).tangent == nullptr; }

bool is_differentiable(const Expression& formula) {
  return !has_part(formula, [](const Node& part) {
    return part.op == Op::call && !part.arguments.empty() && !part.function->derivative;
  });
}

Expression derivative(const Expression& formula, const Expression& variable) {
  const Expression one = 1;
  if (variable.symbolic()->op != Op::parameter) return derivative(formula, {&variable, 1}, {&one, 1});
  return with_parameters(derivative(formula.symbolic(), {&variable, 1}, {&one, 1}), {});
}

Expression rounding_error(const Expression& formula) {
  return Rewriter([&](const Expression& part, const std::vector<Expression>& errors) {
    if (part->op == Op::constant) return Expression();
    const bool is_call = part->op == Op::call;
    Expression error = epsilon * (abs(part) + (is_call ? part->function->hidden_size : 0));
    for (std::size_t k = 0; k < errors.size() && (!is_call || part->function->derivative); ++k) {
      // One argument at a time, so that errors do not cancel.
      std::vector<Expression> tangents(errors.size());
      tangents[k] = errors[k];
      if (!errors[k].is(0)) error = error + abs(tangent_of(part, tangents));
    }
    return error;
  })(formula);
}

}  // namespace mirrorflow
