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
  parameter,
  variable,
  call,
  sum,     ///< of a vector's components
  spread,  ///< a scalar repeated as a vector
  // The rest act on each component, and have an entry in operations.hpp.
  add,
  subtract,
  multiply,
  divide,
  power,
  min,
  max,
  chain,  ///< a product that is zero if its first factor is, as the chain rule needs where a root meets zero
  less,   ///< 1 or 0
  below,  ///< this and `gate` are the same two for users' conditions: see conditions.hpp
  gate,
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
};

/// What a call means, for those who read a formula and do not run it.
enum class Oracle : std::uint8_t {
  unknown,
  objective,
  gap,
  gradient,
  noisy_gradient,
  hessian,
  mirror,
  mirror_slope,
  dual,
  coupling,
  dual_norm_squared,
  optimum,
  start,
  typed_vector,
  drift,
  diffusion,
  diffusion_slope,
  ito_correction,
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

/// An immutable formula with scalar or vector value. Equal formulas are one node.
///
/// It has two readings. That behind `->` has numbers in place of the parameters, and its constant parts
/// folded; that is what runs. symbolic() has the parameters.
class Expression {
 public:
  Expression(double constant = 0);
  static Expression parameter(std::string name, double value);
  static Expression input(Variable variable, Index components = 0);
  static Expression call(std::shared_ptr<const TileFunction> function, std::vector<Expression> arguments);
  static Expression apply(Op op, const Expression& argument);
  static Expression apply(Op op, const Expression& left, const Expression& right);

  /// A scalar as a vector with that value in each component; a vector as it is.
  Expression spread_to(Index components) const;
  Expression symbolic() const { return Expression(symbolic_ ? symbolic_ : node_); }

  const Node& operator*() const { return *node_; }
  const Node* operator->() const { return node_.get(); }
  bool is(double constant) const;
  bool is(Oracle oracle) const;
  bool operator==(const Expression& other) const { return node_ == other.node_; }

  friend Expression operator+(const Expression& a, const Expression& b) { return apply(Op::add, a, b); }
  friend Expression operator-(const Expression& a, const Expression& b) { return apply(Op::subtract, a, b); }
  friend Expression operator*(const Expression& a, const Expression& b) { return apply(Op::multiply, a, b); }
  friend Expression operator/(const Expression& a, const Expression& b) { return apply(Op::divide, a, b); }
  friend Expression operator-(const Expression& a) { return apply(Op::negate, a); }
  friend Expression pow(const Expression& a, const Expression& b) { return apply(Op::power, a, b); }
  friend Expression min(const Expression& a, const Expression& b) { return apply(Op::min, a, b); }
  friend Expression max(const Expression& a, const Expression& b) { return apply(Op::max, a, b); }
  friend Expression chain(const Expression& a, const Expression& b) { return apply(Op::chain, a, b); }
  friend Expression abs(const Expression& a) { return apply(Op::abs, a); }
  friend Expression sqrt(const Expression& a) { return apply(Op::sqrt, a); }
  friend Expression exp(const Expression& a) { return apply(Op::exp, a); }
  friend Expression log(const Expression& a) { return apply(Op::log, a); }
  friend Expression sum(const Expression& a) { return apply(Op::sum, a); }
  friend Expression dot(const Expression& a, const Expression& b) { return sum(a * b); }
  friend Expression norm(const Expression& a) { return sqrt(dot(a, a)); }

 private:
  explicit Expression(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
  explicit Expression(Node node);
  /// What `build` makes of the arguments, in both readings.
  template <class Build>
  static Expression in_both_readings(std::vector<Expression> arguments, Build build);

  std::shared_ptr<const Node> node_;
  std::shared_ptr<const Node> symbolic_;  // null without parameters
};

/// A function of whole tiles that formulas may call, such as an objective's gradient.
struct TileFunction {
  static constexpr std::size_t max_arguments = 8;

  std::string name;
  Index components = 0;  ///< of the result; 0 for a scalar
  /// A uniform argument comes as a tile of one number.
  std::function<void(std::span<const TileIn> arguments, TileOut out)> evaluate;
  /// The change of the result when the arguments change by `tangents`. Empty if it is not known.
  std::function<Expression(std::span<const Expression> arguments, std::span<const Expression> tangents)>
      derivative{};
  /// The size of terms that cancel inside it, whatever its arguments are.
  double hidden_size = 0;
  Oracle oracle = Oracle::unknown;

  // For those who run it:

  /// The same, to rounding, as a formula that can be fused with what is around it. It may be empty.
  std::function<Expression(std::span<const Expression> arguments)> definition{};
  /// Whether a lane gets the same bytes in a tile of its own.
  bool keeps_lanes_apart = false;
  /// If it has rows, the result is the one that the argument picks: a uniform draw from [0, 1).
  struct Table {
    const double* entries = nullptr;  ///< row after row
    Index rows = 0;
  } table{};
};

struct Node {
  Op op = Op::constant;
  double value = 0;
  std::string name{};  ///< of a parameter
  Variable variable{};
  std::shared_ptr<const TileFunction> function{};
  std::vector<Expression> arguments{};
  Index components = 0;  ///< 0 for a scalar
  bool uniform = true;   ///< the same in all lanes, so computed once

  Index columns() const { return components > 0 ? components : 1; }
  bool is(Oracle oracle) const { return op == Op::call && function->oracle == oracle; }
  bool operator==(const Node& other) const;
};

/// The time t, by convention the first uniform input.
inline Expression time_input() { return Expression::input({Variable::uniform, 0}); }
/// The step number k, by convention the second.
inline Expression step_input() { return Expression::input({Variable::uniform, 1}); }
/// The columns of input tile `tile`, each as a scalar.
std::vector<Expression> column_inputs(int tile, Index count);

/// It visits each part once.
bool has_part(std::span<const Expression> formulas, const std::function<bool(const Node&)>& wanted);
inline bool has_part(const Expression& formula, const std::function<bool(const Node&)>& wanted) {
  return has_part({&formula, 1}, wanted);
}
/// Whether the formula reads a variable that `wanted` accepts.
bool reads(const Expression& formula, const std::function<bool(Variable)>& wanted);

}  // namespace mirrorflow
