// The table of element-wise operations: all that the parser, the passes and the back ends know of each.
#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

#include <array>
#include <string_view>

namespace mirrorflow {

/// Runs an operation on `size` adjacent numbers. A uniform operand is one number.
using Kernel = void (*)(const double* a, const double* b, double* out, Index size);

/// y = operation(a, b), while its arguments change by da and db. With one argument, b is a.
struct Change {
  const Expression& y;
  const Expression& a;
  const Expression& b;
  const Expression& da;
  const Expression& db;
};

struct Operation {
  Op op = Op::constant;
  std::string_view name;  ///< empty unless formulas call it as a function
  std::size_t arity = 1;
  bool is_transcendental = false;
  double (*value)(double a, double b) = nullptr;
  /// The change of y. Null for abs, min and max, whose slope at a tie depends on the rest of the formula.
  Expression (*tangent)(const Change&) = nullptr;
  std::array<Kernel, 3> kernels{};  ///< with no uniform operand, with a uniform, and with b
  /// Its value in C++, from operands {0} and {1} of type {2}. Without one, generated code calls the kernel.
  std::string_view code{};

  Kernel kernel(bool a_is_uniform, bool b_is_uniform) const {
    return kernels[a_is_uniform ? 1 : b_is_uniform ? 2 : 0];
  }
};

inline bool is_element_wise(Op op) { return op >= Op::add; }

std::span<const Operation> operations();
/// It must be element-wise.
const Operation& operation(Op op);

/// gamma (alpha a c + beta b) + delta e, the commonest run of operations. A null c or e is left out. Where
/// the processor can, the last product of alpha a c and that with gamma are fused with their additions.
struct Combination {
  const double* a;
  const double* b;
  const double* c;
  const double* e;
  double alpha;
  double beta;
  double gamma;
  double delta;

  /// In one pass; `out` may be an operand.
  void write(double* out, Index size) const;
};

/// Component j of a vector goes to the partial sum j modulo this. Then the upper half of those is added to
/// the lower until one is left. That order fills the registers whether they run across paths or components.
inline constexpr Index partial_sums = 16;

/// For each lane the sum of a or, unless b is null, of a times b.
void ordered_sum(TileIn a, const double* b, TileOut out);

/// The processor that the kernels were built for, which generated code must match.
struct Processor {
  Index register_lanes;
  std::vector<std::string> compiler_flags;
  double (*multiply_add)(double a, double b, double c);
};
Processor kernels_processor();

}  // namespace mirrorflow
