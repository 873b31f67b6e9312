#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/derivative.hpp>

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
    case Op::abs:
      return Expression::apply(Op::less, 0, x) - Expression::apply(Op::less, x, 0);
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
      return chain(da, b * Expression::apply(Op::power, a, b - 1)) +
             chain(db, chain(y, Expression::apply(Op::log, a)));
    case Op::min:
    case Op::max: {
      const Expression first =
          y->op == Op::min ? Expression::apply(Op::less, a, b) : Expression::apply(Op::less, b, a);
      return chain(first, da) + chain(1 - first, db);
    }
    case Op::less:
      return 0;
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

}  // namespace

Expression derivative(const Expression& formula, std::span<const Expression> variables,
                      std::span<const Expression> tangents) {
  return Rewriter([&](const Expression& part, const std::vector<Expression>& inner) {
    const bool still = std::ranges::all_of(inner, [](const Expression& tangent) { return tangent.is(0); });
    return (still ? look_up(part, variables, tangents, 0) : tangent_of(part, inner))
        .spread_to(part->components);
  })(formula);
}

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
