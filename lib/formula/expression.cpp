#include <mirrorflow/lib/formula/expression.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <unordered_set>

namespace mirrorflow {

namespace {

/// Small whole and half powers as products and roots, which are far cheaper than pow and exact for x < 0.
std::optional<Expression> expanded_power(const Expression& base, double exponent) {
  if (std::abs(exponent) > 16 || 2 * exponent != std::round(2 * exponent)) return std::nullopt;
  if (exponent < 0) return 1 / Expression::apply(Op::power, base, -exponent);
  if (exponent == 0) return 1;
  if (exponent == 1) return base;
  // A squared norm is smooth at zero, though the norm is not.
  if (exponent == 2 && base->op == Op::sqrt && base->arguments[0]->op == Op::sum) return base->arguments[0];
  if (exponent != std::round(exponent))
    return Expression::apply(Op::power, base, exponent - 0.5) * Expression::apply(Op::sqrt, base);
  const Expression half = Expression::apply(Op::power, base, std::floor(exponent / 2));
  return std::fmod(exponent, 2) == 0 ? half * half : half * half * base;
}

std::optional<Expression> simplified(Op op, const Expression& a, const Expression& b) {
  if (a->op == Op::constant && b->op == Op::constant) return apply_to_numbers(op, a->value, b->value);
  switch (op) {
    case Op::add:
      if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
      if (b->op == Op::negate) return a - b->arguments[0];
      break;
    case Op::subtract:
      if (a.is(0) || b.is(0)) return a.is(0) ? -b : a;
      break;
    case Op::chain:
      if (a->op == Op::constant || b->op == Op::constant) return a * b;
      break;
    case Op::gate:
      if (a.is(0) || b.is(0)) return 0;
      if (a.is(1)) return b;
      break;
    case Op::multiply:
      if (a.is(0) || b.is(0)) return 0;
      if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
      break;
    case Op::divide:
      if (a.is(0) || b.is(1)) return a;
      break;
    case Op::power:
      if (b->op == Op::constant) return expanded_power(a, b->value);
      break;
    default:
      break;
  }
  return std::nullopt;
}

}  // namespace

Expression::Expression(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

Expression::Expression(double constant) : Expression(Node{.value = constant}) {}

Expression Expression::input(Variable variable, Index components) {
  return Expression(Node{.op = Op::variable,
                         .variable = variable,
                         .components = components,
                         .uniform = variable.tile == Variable::uniform});
}

Expression Expression::call(std::shared_ptr<const TileFunction> function, std::vector<Expression> arguments) {
  const Index components = function->components;
  return Expression(Node{.op = Op::call,
                         .function = std::move(function),
                         .arguments = std::move(arguments),
                         .components = components,
                         .uniform = false});
}

Expression Expression::apply(Op op, const Expression& argument) {
  if (op == Op::sum) {
    if (argument.is(0)) return 0;
    if (argument->components == 0) return argument;
    return Expression(Node{.op = op, .arguments = {argument}, .uniform = false});
  }
  if (argument->op == Op::constant) return apply_to_numbers(op, argument->value, 0);
  if (op == Op::negate && argument->op == Op::negate) return argument->arguments[0];
  return Expression(Node{
      .op = op, .arguments = {argument}, .components = argument->components, .uniform = argument->uniform});
}

Expression Expression::apply(Op op, const Expression& left, const Expression& right) {
  const Index components = std::max(left->components, right->components);
  if (const auto simple = simplified(op, left, right)) return simple->spread_to(components);
  const auto operand = [&](const Expression& side) {
    return side->uniform ? side : side.spread_to(components);
  };
  return Expression(Node{.op = op,
                         .arguments = {operand(left), operand(right)},
                         .components = components,
                         .uniform = left->uniform && right->uniform});
}

Expression Expression::spread_to(Index components) const {
  if (node_->components >= components) return *this;
  return Expression(Node{.op = Op::spread, .arguments = {*this}, .components = components, .uniform = false});
}

bool Expression::is(double constant) const {
  if (node_->op == Op::spread) return node_->arguments[0].is(constant);
  return node_->op == Op::constant && node_->value == constant;
}

std::vector<Expression> column_inputs(int tile, Index count) {
  std::vector<Expression> columns;
  columns.reserve(count);
  for (Index j = 0; j < count; ++j) columns.push_back(Expression::input({tile, j}));
  return columns;
}

double apply_to_numbers(Op op, double a, double b) {
  switch (op) {
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return a * b;
    case Op::divide:
      return a / b;
    case Op::power:
      return std::pow(a, b);
    case Op::min:
      return a > b || std::isnan(b) ? b : a;
    case Op::max:
      return a < b || std::isnan(b) ? b : a;
    case Op::chain:
    case Op::gate:
      return a == 0 ? 0 : a * b;
    case Op::below:
      return a < b ? 1 : a >= b ? 0 : not_a_number;
    case Op::less:
      return a < b ? 1 : 0;
    case Op::negate:
      return -a;
    case Op::abs:
      return std::abs(a);
    case Op::sqrt:
      return std::sqrt(a);
    case Op::exp:
      return std::exp(a);
    case Op::log:
      return std::log(a);
    case Op::sin:
      return std::sin(a);
    case Op::cos:
      return std::cos(a);
    case Op::tan:
      return std::tan(a);
    case Op::sinh:
      return std::sinh(a);
    case Op::cosh:
      return std::cosh(a);
    case Op::tanh:
      return std::tanh(a);
    case Op::asin:
      return std::asin(a);
    case Op::acos:
      return std::acos(a);
    case Op::atan:
      return std::atan(a);
    case Op::asinh:
      return std::asinh(a);
    case Op::acosh:
      return std::acosh(a);
    case Op::atanh:
      return std::atanh(a);
    default:
      throw std::logic_error("not an element-wise operation");
  }
}

bool reads(const Expression& formula, const std::function<bool(Variable)>& wanted) {
  return has_part(formula,
                  [&](const Node& part) { return part.op == Op::variable && wanted(part.variable); });
}

bool has_part(std::span<const Expression> formulas, const std::function<bool(const Node&)>& wanted) {
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> pending;
  for (const Expression& formula : formulas) pending.push_back(&*formula);
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    if (wanted(*node)) return true;
    for (const Expression& argument : node->arguments) pending.push_back(&*argument);
  }
  return false;
}

}  // namespace mirrorflow
