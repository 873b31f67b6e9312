#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace mirrorflow {

enum class Op : std::uint8_t {
  constant,
  variable,
  call,
  // Two arguments. `chain` is a product that is zero if its first factor is, even against an infinite second:
  // the chain rule needs that where a square root meets zero. `less` is 1 or 0. `below` and `gate` are the
  // same two for users' conditions: see conditions.hpp.
  add,
  subtract,
  multiply,
  divide,
  power,
  min,
  max,
  chain,
  less,
  below,
  gate,
  // One argument. `sum` adds up a vector's components, and `spread` repeats a scalar as a vector.
  negate,
  abs,
  sqrt,
  exp,
  log,
  sin,
  cos,
  tan,
  sinh,
  cosh,
  tanh,
  asin,
  acos,
  atan,
  asinh,
  acosh,
  atanh,
  sum,
  spread,
};

/// An input of a formula. A uniform one, such as t, is the same number in all lanes.
struct Variable {
  static constexpr int uniform = -1;
  int tile = uniform;  ///< which of the program's input tiles holds it
  Index index = 0;     ///< its first column there, or its place among the uniform inputs

  bool operator==(const Variable&) const = default;
};

struct Node;
struct TileFunction;

/// An immutable formula with scalar or vector value. Building one folds its constant parts.
class Expression {
 public:
  Expression(double constant = 0);
  static Expression input(Variable variable, Index components = 0);
  static Expression call(std::shared_ptr<const TileFunction> function, std::vector<Expression> arguments);
  static Expression apply(Op op, const Expression& argument);
  static Expression apply(Op op, const Expression& left, const Expression& right);

  /// A scalar as a vector with that value in each component; a vector as it is.
  Expression spread_to(Index components) const;

  const Node& operator*() const { return *node_; }
  const Node* operator->() const { return node_.get(); }
  bool is(double constant) const;

 private:
  explicit Expression(Node node);
  std::shared_ptr<const Node> node_;
};

/// A function of whole tiles that formulas may call, such as an objective's gradient.
struct TileFunction {
  std::string name;
  Index components = 0;  ///< of the result; 0 for a scalar
  /// A uniform argument comes as a tile of one number.
  std::function<void(std::span<const TileIn> arguments, TileOut out)> evaluate;
  /// The change of the result when the arguments change by `tangents`. Empty if it is not known.
  std::function<Expression(std::span<const Expression> arguments, std::span<const Expression> tangents)>
      derivative;
  /// The size of terms that cancel inside it, whatever its arguments are.
  double hidden_size = 0;
};

struct Node {
  Op op = Op::constant;
  double value = 0;
  Variable variable{};
  std::shared_ptr<const TileFunction> function{};
  std::vector<Expression> arguments{};
  Index components = 0;  ///< 0 for a scalar
  bool uniform = true;   ///< the same in all lanes, so computed once
};

inline Expression operator+(const Expression& a, const Expression& b) {
  return Expression::apply(Op::add, a, b);
}
inline Expression operator-(const Expression& a, const Expression& b) {
  return Expression::apply(Op::subtract, a, b);
}
inline Expression operator*(const Expression& a, const Expression& b) {
  return Expression::apply(Op::multiply, a, b);
}
inline Expression operator/(const Expression& a, const Expression& b) {
  return Expression::apply(Op::divide, a, b);
}
inline Expression operator-(const Expression& a) { return Expression::apply(Op::negate, a); }

/// The time t, by convention the first uniform input.
inline Expression time_input() { return Expression::input({Variable::uniform, 0}); }

/// The step number k, by convention the second.
inline Expression step_input() { return Expression::input({Variable::uniform, 1}); }

/// The columns of input tile `tile`, each as a scalar.
std::vector<Expression> column_inputs(int tile, Index count);

/// What an element-wise operation gives on plain numbers.
double apply_to_numbers(Op op, double a, double b);

/// It visits a shared part once.
bool has_part(std::span<const Expression> formulas, const std::function<bool(const Node&)>& wanted);
inline bool has_part(const Expression& formula, const std::function<bool(const Node&)>& wanted) {
  return has_part({&formula, 1}, wanted);
}

/// Whether the formula reads a variable that `wanted` accepts.
bool reads(const Expression& formula, const std::function<bool(Variable)>& wanted);

}  // namespace mirrorflow
