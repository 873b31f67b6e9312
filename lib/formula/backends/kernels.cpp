#include <mirrorflow/lib/formula/backends/kernels.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/tile/tile_math.hpp>

#include <stdexcept>

namespace mirrorflow {

namespace {

template <class Body>
[[gnu::always_inline]] inline void over_elements(Index size, Body body) {
  detail::over_lanes(size, [&]<class Group>(Group lanes) {
    lanes.each([&](Index, Index i) { body(typename Group::Value{}, i); });
  });
}

template <Op Operation, class Value>
Value combine(Value a, Value b) {
  const auto one = spread<Value>(1);
  if constexpr (Operation == Op::add) return a + b;
  if constexpr (Operation == Op::subtract) return a - b;
  if constexpr (Operation == Op::multiply) return a * b;
  if constexpr (Operation == Op::divide) return a / b;
  if constexpr (Operation == Op::min) return b >= -infinity ? at_most(a, b) : b;
  if constexpr (Operation == Op::max) return b >= -infinity ? at_least(a, b) : b;
  if constexpr (Operation == Op::chain) return a == 0 ? a : a * b;
  if constexpr (Operation == Op::less) return a < b ? one : Value{};
  if constexpr (Operation == Op::below) return a < b ? one : a >= b ? Value{} : spread<Value>(not_a_number);
  if constexpr (Operation == Op::negate) return -a;
  if constexpr (Operation == Op::abs) return a < 0 ? -a : a;
}

template <Op Operation, bool UniformA, bool UniformB>
[[gnu::flatten]] void arithmetic(const double* a, const double* b, double* out, Index size) {
  over_elements(size, [a, b, out, first_a = *a, first_b = *b]<class Value>(Value, Index i) {
    store(out + i, combine<Operation>(UniformA ? spread<Value>(first_a) : load<Value>(a + i),
                                      UniformB ? spread<Value>(first_b) : load<Value>(b + i)));
  });
}

template <Op Operation>
Kernel arithmetic_kernel(bool uniform_a, bool uniform_b) {
  if (uniform_a) return arithmetic<Operation, true, false>;
  return uniform_b ? arithmetic<Operation, false, true> : arithmetic<Operation, false, false>;
}

template <bool UniformA, bool UniformB>
void power(const double* a, const double* b, double* out, Index size) {
  Scratch filled(size, 1);
  filled.setConstant(UniformA ? *a : *b);
  tile_math::pow({UniformA ? filled.data() : a, size, 1}, {UniformB ? filled.data() : b, size, 1},
                 {out, size, 1});
}

template <void (*Function)(TileIn, TileOut)>
void transcendental(const double* a, const double* /*unused*/, double* out, Index size) {
  Function({a, size, 1}, {out, size, 1});
}

}  // namespace

[[gnu::flatten]] void combination_kernel(double alpha, const double* a, const double* c, double beta,
                                         const double* b, double gamma, double* out, Index size) {
  const auto run = [=]<bool HasThird>() {
    over_elements(size, [=]<class Value>(Value, Index i) {
      Value first = alpha * load<Value>(a + i);
      if constexpr (HasThird) first *= load<Value>(c + i);
      store(out + i, gamma * (first + beta * load<Value>(b + i)));
    });
  };
  c == nullptr ? run.operator()<false>() : run.operator()<true>();
}

Kernel element_kernel(Op op, bool a_is_uniform, bool b_is_uniform) {
  switch (op) {
    case Op::add:
      return arithmetic_kernel<Op::add>(a_is_uniform, b_is_uniform);
    case Op::subtract:
      return arithmetic_kernel<Op::subtract>(a_is_uniform, b_is_uniform);
    case Op::multiply:
      return arithmetic_kernel<Op::multiply>(a_is_uniform, b_is_uniform);
    case Op::divide:
      return arithmetic_kernel<Op::divide>(a_is_uniform, b_is_uniform);
    case Op::min:
      return arithmetic_kernel<Op::min>(a_is_uniform, b_is_uniform);
    case Op::max:
      return arithmetic_kernel<Op::max>(a_is_uniform, b_is_uniform);
    case Op::below:
      return arithmetic_kernel<Op::below>(a_is_uniform, b_is_uniform);
    case Op::chain:
    case Op::gate:
      return arithmetic_kernel<Op::chain>(a_is_uniform, b_is_uniform);
    case Op::less:
      return arithmetic_kernel<Op::less>(a_is_uniform, b_is_uniform);
    case Op::power:
      if (a_is_uniform) return power<true, false>;
      return b_is_uniform ? power<false, true> : power<false, false>;
    case Op::negate:
      return arithmetic<Op::negate, false, true>;
    case Op::abs:
      return arithmetic<Op::abs, false, true>;
    case Op::sqrt:
      return transcendental<tile_math::sqrt>;
    case Op::exp:
      return transcendental<tile_math::exp>;
    case Op::log:
      return transcendental<tile_math::log>;
    case Op::sin:
      return transcendental<tile_math::sin>;
    case Op::cos:
      return transcendental<tile_math::cos>;
    case Op::tan:
      return transcendental<tile_math::tan>;
    case Op::sinh:
      return transcendental<tile_math::sinh>;
    case Op::cosh:
      return transcendental<tile_math::cosh>;
    case Op::tanh:
      return transcendental<tile_math::tanh>;
    case Op::asin:
      return transcendental<tile_math::asin>;
    case Op::acos:
      return transcendental<tile_math::acos>;
    case Op::atan:
      return transcendental<tile_math::atan>;
    case Op::asinh:
      return transcendental<tile_math::asinh>;
    case Op::acosh:
      return transcendental<tile_math::acosh>;
    case Op::atanh:
      return transcendental<tile_math::atanh>;
    default:
      throw std::logic_error("not an element-wise operation");
  }
}

}  // namespace mirrorflow
