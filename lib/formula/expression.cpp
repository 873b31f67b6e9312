#include <mirrorflow/lib/formula/nodes.hpp>
#include <mirrorflow/lib/formula/operations.hpp>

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
  if (exponent < 0) return 1 / pow(base, -exponent);
  if (exponent == 0) return 1;
  if (exponent == 1) return base;
  // A squared norm is smooth at zero, though the norm is not.
  if (exponent == 2 && base->op == Op::sqrt &&
      (base->arguments[0]->op == Op::sum || base->arguments[0].is(Oracle::dual_norm_squared)))
    return base->arguments[0];
  if (exponent != std::round(exponent)) return pow(base, exponent - 0.5) * sqrt(base);
  const Expression half = pow(base, std::floor(exponent / 2));
  return std::fmod(exponent, 2) == 0 ? half * half : half * half * base;
}

std::optional<Expression> simplified(Op op, const Expression& a, const Expression& b) {
  if (a->op == Op::constant && b->op == Op::constant) return operation(op).value(a->value, b->value);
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

Expression::Expression(Node node) : node_(shared_node(std::move(node))) {}

Expression::Expression(double constant) {
  // Derivatives are mostly zeros.
  static const std::shared_ptr<const Node> zero = shared_node({});
  node_ = constant == 0 && !std::signbit(constant) ? zero : shared_node({.value = constant});
}

template <class Build>
Expression Expression::in_both_readings(std::vector<Expression> arguments, Build build) {
  std::vector<Expression> symbols;
  if (std::ranges::any_of(arguments,
                          [](const Expression& argument) { return argument.symbolic_ != nullptr; })) {
    for (Expression& argument : arguments) {
      symbols.push_back(argument.symbolic());
      argument.symbolic_ = nullptr;
    }
  }
  Expression result = build(std::move(arguments));
  if (!symbols.empty()) result.symbolic_ = build(std::move(symbols)).node_;
  return result;
}

Expression Expression::parameter(std::string name, double value) {
  Expression result = value;
  result.symbolic_ = shared_node({.op = Op::parameter, .value = value, .name = std::move(name)});
  return result;
}

Expression Expression::input(Variable variable, Index components) {
  return Expression(Node{.op = Op::variable,
                         .variable = variable,
                         .components = components,
                         .uniform = variable.tile == Variable::uniform});
}

Expression Expression::call(std::shared_ptr<const TileFunction> function, std::vector<Expression> arguments) {
  if (arguments.size() > TileFunction::max_arguments)
    throw std::length_error("a call has too many arguments");
  return in_both_readings(std::move(arguments), [&](std::vector<Expression> in) {
    return Expression(Node{.op = Op::call,
                           .function = function,
                           .arguments = std::move(in),
                           .components = function->components,
                           .uniform = false});
  });
}

Expression Expression::apply(Op op, const Expression& argument) {
  return in_both_readings({argument}, [op](const std::vector<Expression>& in) -> Expression {
    const Expression& a = in[0];
    if (op == Op::sum) {
      if (a.is(0)) return 0;
      return a->components == 0 ? a : Expression(Node{.op = op, .arguments = in, .uniform = false});
    }
    if (a->op == Op::constant) return operation(op).value(a->value, 0);
    if (op == Op::negate && a->op == Op::negate) return a->arguments[0];
    return Expression(Node{.op = op, .arguments = in, .components = a->components, .uniform = a->uniform});
  });
}

Expression Expression::apply(Op op, const Expression& left, const Expression& right) {
  return in_both_readings({left, right}, [op](std::vector<Expression> in) {
    const Index components = std::max(in[0]->components, in[1]->components);
    if (const auto simple = simplified(op, in[0], in[1])) return simple->spread_to(components);
    const bool uniform = in[0]->uniform && in[1]->uniform;
    for (Expression& side : in) side = side->uniform ? side : side.spread_to(components);
    return Expression(
        Node{.op = op, .arguments = std::move(in), .components = components, .uniform = uniform});
  });
}

Expression Expression::spread_to(Index components) const {
  if (node_->components >= components) return *this;
  return in_both_readings({*this}, [components](std::vector<Expression> in) {
    return Expression(
        Node{.op = Op::spread, .arguments = std::move(in), .components = components, .uniform = false});
  });
}

bool Expression::is(Oracle oracle) const { return node_->is(oracle); }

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
