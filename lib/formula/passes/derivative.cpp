#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>

#include <algorithm>
#include <unordered_map>

namespace mirrorflow {

namespace {

/// Rebuilds a formula from the leaves up, visiting a shared part once.
class Rewriter {
 public:
  using Rule = std::function<Expression(const Expression& original,
                                        const std::vector<Expression>& rewritten_arguments)>;
  explicit Rewriter(Rule rule) : rule_(std::move(rule)) {}

  Expression operator()(const Expression& formula) {
    if (const auto found = done_.find(&*formula); found != done_.end()) return found->second;
    std::vector<Expression> arguments;
    for (const Expression& argument : formula->arguments) arguments.push_back((*this)(argument));
    return done_[&*formula] = rule_(formula, arguments);
  }

 private:
  Rule rule_;
  std::unordered_map<const Node*, Expression> done_;
};

Expression look_up(const Expression& leaf, std::span<const Expression> variables,
                   std::span<const Expression> values, const Expression& otherwise) {
  if (leaf->op != Op::variable) return otherwise;
  const auto found =
      std::ranges::find(variables, leaf->variable, [](const Expression& v) { return v->variable; });
  return found == variables.end() ? otherwise : values[found - variables.begin()];
}

/// The slope of a one-argument function whose argument is x and whose value is y.
Expression slope(Op op, const Expression& x, const Expression& y) {
  const auto of = [](Op function, const Expression& argument) {
    return Expression::apply(function, argument);
  };
  switch (op) {
    case Op::sqrt:
      return 0.5 / y;
    case Op::exp:
      return y;
    case Op::log:
      return 1 / x;
    case Op::sin:
      return of(Op::cos, x);
    case Op::cos:
      return -of(Op::sin, x);
    case Op::tan:
      return 1 + y * y;
    case Op::sinh:
      return of(Op::cosh, x);
    case Op::cosh:
      return of(Op::sinh, x);
    case Op::tanh:
      return 1 - y * y;
    case Op::asin:
      return 1 / of(Op::sqrt, 1 - x * x);
    case Op::acos:
      return -1 / of(Op::sqrt, 1 - x * x);
    case Op::atan:
      return 1 / (1 + x * x);
    case Op::asinh:
      return 1 / of(Op::sqrt, x * x + 1);
    case Op::acosh:
      return 1 / of(Op::sqrt, x * x - 1);
    case Op::atanh:
      return 1 / (1 - x * x);
    default:
      throw std::logic_error("not a function of one argument");
  }
}

Expression chain(const Expression& tangent, const Expression& factor) {
  return Expression::apply(Op::chain, tangent, factor);
}

/// n where `formula` is base^n written as products, else 0.
int whole_power_of(const Expression& formula, const Expression& base, int depth = 8) {
  if (&*formula == &*base) return 1;
  if (formula->op != Op::multiply || depth == 0) return 0;
  const int left = whole_power_of(formula->arguments[0], base, depth - 1);
  const int right = left == 0 ? 0 : whole_power_of(formula->arguments[1], base, depth - 1);
  return right == 0 ? 0 : left + right;
}

Expression product_rule(const Expression& a, const Expression& b, const Expression& da,
                        const Expression& db) {
  // The slope of x^n sqrt(x) is finite at zero, where that of its root is not.
  if (b->op == Op::sqrt) {
    if (const int n = whole_power_of(a, b->arguments[0]); n > 0) return (1 + 0.5 / n) * da * b;
  }
  return da * b + a * db;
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
  const Expression& db = tangents.back();
  switch (y->op) {
    case Op::call:
      if (!y->function->derivative) refuse("the derivative of {}() is not available", y->function->name);
      return y->function->derivative(y->arguments, tangents);
    case Op::add:
      return da + db;
    case Op::subtract:
      return da - db;
    case Op::multiply:
      return product_rule(a, b, da, db);
    case Op::chain:
      return chain(da, b) + chain(a, db);
    case Op::divide:
      return (da - y * db) / b;
    case Op::power:
      return chain(base_tangent(a, da), b * Expression::apply(Op::power, a, b - 1)) +
             chain(db, chain(y, Expression::apply(Op::log, a)));
    case Op::sqrt:
      return chain(base_tangent(a, da), slope(y->op, a, y));
    case Op::abs:
    case Op::min:
    case Op::max:
      return kink_tangent(y, tangents, tangents);
    case Op::less:
    case Op::below:
      return 0;
    case Op::gate:
      return Expression::apply(Op::gate, a, db);
    case Op::negate:
      return -da;
    case Op::sum:
      return Expression::apply(Op::sum, da);
    case Op::spread:
      return da;
    default:
      return chain(da, slope(y->op, a, y));
  }
}

/// A part's change along one fixed direction, which no formula singles out. All kinks take their slopes from
/// that side, so a smooth function that is written with several of them has its own derivatives at a tie.
Expression drift_of(const Expression& part, const std::vector<Expression>& inner) {
  Expression drift = 0;
  if (part->op == Op::variable) {
    drift = 2 + std::sin(static_cast<double>(part->variable.index) + std::sqrt(3 + part->variable.tile));
  } else if (part->op == Op::call) {
    drift = 1;  // its own derivative may be dear, or unknown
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

bool is_kink(const Node& part) { return part.op == Op::abs || part.op == Op::min || part.op == Op::max; }

bool is_differentiable(const Expression& formula) {
  return !has_part(formula, [](const Node& part) {
    return part.op == Op::call && !part.arguments.empty() && !part.function->derivative;
  });
}

Expression derivative(const Expression& formula, const Expression& variable) {
  const Expression one = 1;
  return derivative(formula, {&variable, 1}, {&one, 1});
}

Expression rounding_error(const Expression& formula) {
  const auto size = [](const Expression& value) { return Expression::apply(Op::abs, value); };
  return Rewriter([&](const Expression& part, const std::vector<Expression>& errors) {
    if (part->op == Op::constant) return Expression();
    const bool is_call = part->op == Op::call;
    Expression error = epsilon * (size(part) + (is_call ? part->function->hidden_size : 0));
    for (std::size_t k = 0; k < errors.size() && (!is_call || part->function->derivative); ++k) {
      // One argument at a time, so that errors do not cancel.
      std::vector<Expression> tangents(errors.size());
      tangents[k] = errors[k];
      if (!errors[k].is(0)) error = error + size(tangent_of(part, tangents));
    }
    return error;
  })(formula);
}

}  // namespace mirrorflow
