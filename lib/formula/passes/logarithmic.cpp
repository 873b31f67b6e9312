#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/formula/passes/logarithmic.hpp>

#include <cmath>
#include <numbers>
#include <unordered_map>

namespace mirrorflow {

namespace {

LogNumber from_double(double value) { return {value < 0 ? -1.0 : 1.0, std::log(std::abs(value))}; }

LogNumber negated(LogNumber a) { return {-a.sign, a.log_size}; }

LogNumber added(LogNumber a, LogNumber b) {
  if (a.log_size < b.log_size) std::swap(a, b);
  if (b.log_size == -infinity) return a;
  return {a.sign, a.log_size + std::log1p(a.sign * b.over(a.log_size))};
}

LogNumber combined(Op op, LogNumber a, LogNumber b) {
  const double x = a.over(0);
  const LogNumber difference = added(a, negated(b));
  const bool a_is_less = difference.sign < 0 && difference.log_size > -infinity;
  switch (op) {
    case Op::add:
      return added(a, b);
    case Op::subtract:
      return difference;
    case Op::chain:
    case Op::gate:
    case Op::multiply:
      return a.log_size == -infinity ? a : LogNumber{a.sign * b.sign, a.log_size + b.log_size};
    case Op::divide:
      return {a.sign * b.sign, a.log_size - b.log_size};
    case Op::power:
      return {std::pow(a.sign, b.over(0)), a.log_size * b.over(0)};
    case Op::min:
      return a_is_less ? a : b;
    case Op::max:
      return a_is_less ? b : a;
    case Op::less:
    case Op::below:
      return from_double(a_is_less ? 1 : 0);
    case Op::negate:
      return negated(a);
    case Op::abs:
      return {1, a.log_size};
    case Op::sqrt:
      return {std::sqrt(a.sign), a.log_size / 2};
    case Op::exp:
      return {1, x};
    case Op::log:
      return from_double(a.log_size + std::log(a.sign));
    case Op::sinh:
    case Op::cosh:
      return added({1, x - std::numbers::ln2}, {op == Op::sinh ? -1.0 : 1.0, -x - std::numbers::ln2});
    default:
      return from_double(operation(op).value(x, 0));
  }
}

LogNumber evaluate(const Node& node, double t, std::unordered_map<const Node*, LogNumber>& known) {
  if (node.arguments.empty()) return from_double(node.op == Op::variable ? t : node.value);
  if (const auto found = known.find(&node); found != known.end()) return found->second;
  const LogNumber value = combined(node.op, evaluate(*node.arguments.front(), t, known),
                                   evaluate(*node.arguments.back(), t, known));
  return known[&node] = value;
}

}  // namespace

double LogNumber::over(double log_scale) const { return sign * std::exp(log_size - log_scale); }

LogNumber evaluate_logarithmically(const Expression& formula, double t) {
  std::unordered_map<const Node*, LogNumber> known;
  return evaluate(*formula, t, known);
}

}  // namespace mirrorflow
