#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/tile/tile_math.hpp>

#include <xsimd/xsimd.hpp>

#include <bit>
#include <cmath>

namespace mirrorflow {
namespace {

template <class Body>
[[gnu::always_inline]] inline void over_elements(Index size, Body body) {
  detail::over_lanes(size, [&]<class Group>(Group lanes) {
    lanes.each([&](Index, Index i) { body(typename Group::Value{}, i); });
  });
}

template <class Arithmetic, bool UniformA, bool UniformB>
[[gnu::flatten]] void arithmetic_kernel(const double* a, const double* b, double* out, Index size) {
  over_elements(size, [a, b, out, first_a = *a, first_b = *b]<class Value>(Value, Index i) {
    store<Value>(out + i, Arithmetic{}(UniformA ? spread<Value>(first_a) : load<Value>(a + i),
                                       UniformB ? spread<Value>(first_b) : load<Value>(b + i)));
  });
}

template <bool UniformA, bool UniformB>
void power_kernel(const double* a, const double* b, double* out, Index size) {
  Scratch filled(size, 1);
  filled.setConstant(UniformA ? *a : *b);
  tile_math::pow({UniformA ? filled.data() : a, size, 1}, {UniformB ? filled.data() : b, size, 1},
                 {out, size, 1});
}

using Tangent = Expression (*)(const Change&);

/// The lambda runs on plain numbers and on vector registers alike.
template <std::size_t Arity = 2, class Arithmetic>
constexpr Operation arithmetic(Op op, std::string_view name, std::string_view code, Arithmetic /*value*/,
                               Tangent tangent) {
  Operation entry{op, name, Arity, false, [](double a, double b) { return Arithmetic{}(a, b); }, tangent};
  entry.code = code;
  entry.kernels[0] = arithmetic_kernel<Arithmetic, false, Arity == 1>;
  if constexpr (Arity == 2) {
    entry.kernels[1] = arithmetic_kernel<Arithmetic, true, false>;
    entry.kernels[2] = arithmetic_kernel<Arithmetic, false, true>;
  }
  return entry;
}

/// `slope` takes the argument and the value.
template <void (*OnTiles)(TileIn, TileOut), double (*OnNumbers)(double), class Slope>
constexpr Operation elementary(Op op, std::string_view name, Slope /*slope*/) {
  return {op,
          name,
          1,
          op != Op::sqrt,
          [](double a, double) { return OnNumbers(a); },
          [](const Change& c) { return chain(c.da, Slope{}(c.a, c.y)); },
          {[](const double* a, const double*, double* out, Index size) {
            OnTiles({a, size, 1}, {out, size, 1});
          }},
          op == Op::sqrt ? "root({0})" : ""};
}

Expression image(Op function, const Expression& argument) { return Expression::apply(function, argument); }
Expression no_change(const Change& /*change*/) { return 0; }

constexpr auto unless_zero = [](auto a, auto b) { return a == 0 ? a : a * b; };
constexpr std::string_view unless_zero_code = "{0} == 0 ? {0} : {0} * {1}";

using In = const Expression&;

constexpr std::array operation_table{
    arithmetic(
        Op::add, "", "{0} + {1}", [](auto a, auto b) { return a + b; },
        [](const Change& c) { return c.da + c.db; }),
    arithmetic(
        Op::subtract, "", "{0} - {1}", [](auto a, auto b) { return a - b; },
        [](const Change& c) { return c.da - c.db; }),
    arithmetic(
        Op::multiply, "", "{0} * {1}", [](auto a, auto b) { return a * b; },
        [](const Change& c) { return c.da * c.b + c.a * c.db; }),
    arithmetic(
        Op::divide, "", "{0} / {1}", [](auto a, auto b) { return a / b; },
        [](const Change& c) { return (c.da - c.y * c.db) / c.b; }),
    Operation{Op::power,
              "",
              2,
              true,
              [](double a, double b) { return std::pow(a, b); },
              [](const Change& c) {
                return chain(c.da, c.b * pow(c.a, c.b - 1)) + chain(c.db, chain(c.y, log(c.a)));
              },
              {power_kernel<false, false>, power_kernel<true, false>, power_kernel<false, true>}},
    // These two pass on a NaN from either side.
    arithmetic(
        Op::min, "min", "{1} >= -__builtin_inf() ? ({0} > {1} ? {1} : {0}) : {1}",
        [](auto a, auto b) { return b >= -infinity ? at_most(a, b) : b; }, nullptr),
    arithmetic(
        Op::max, "max", "{1} >= -__builtin_inf() ? ({0} < {1} ? {1} : {0}) : {1}",
        [](auto a, auto b) { return b >= -infinity ? at_least(a, b) : b; }, nullptr),
    arithmetic(Op::chain, "", unless_zero_code, unless_zero,
               [](const Change& c) { return chain(c.da, c.b) + chain(c.a, c.db); }),
    arithmetic(
        Op::less, "", "{0} < {1} ? 1 - {2}() : {2}()",
        []<class Value>(Value a, Value b) { return a < b ? spread<Value>(1) : Value{}; }, no_change),
    arithmetic(
        Op::below, "", "{0} < {1} ? 1 - {2}() : {0} >= {1} ? {2}() : __builtin_nan(\"\") - {2}()",
        []<class Value>(Value a, Value b) {
          return a < b ? spread<Value>(1) : a >= b ? Value{} : spread<Value>(not_a_number);
        },
        no_change),
    arithmetic(Op::gate, "", unless_zero_code, unless_zero,
               [](const Change& c) { return Expression::apply(Op::gate, c.a, c.db); }),
    arithmetic<1>(
        Op::negate, "", "-{0}", [](auto a, auto) { return -a; }, [](const Change& c) { return -c.da; }),
    arithmetic<1>(
        Op::abs, "abs", "{0} <= 0 ? 0 - {0} : {0}", [](auto a, auto) { return a <= 0 ? 0 - a : a; }, nullptr),
    elementary<tile_math::sqrt, std::sqrt>(Op::sqrt, "sqrt", [](In, In y) { return 0.5 / y; }),
    elementary<tile_math::exp, std::exp>(Op::exp, "exp", [](In, In y) { return y; }),
    elementary<tile_math::log, std::log>(Op::log, "log", [](In x, In) { return 1 / x; }),
    elementary<tile_math::sin, std::sin>(Op::sin, "sin", [](In x, In) { return image(Op::cos, x); }),
    elementary<tile_math::cos, std::cos>(Op::cos, "cos", [](In x, In) { return -image(Op::sin, x); }),
    elementary<tile_math::tan, std::tan>(Op::tan, "tan", [](In, In y) { return 1 + y * y; }),
    elementary<tile_math::sinh, std::sinh>(Op::sinh, "sinh", [](In x, In) { return image(Op::cosh, x); }),
    elementary<tile_math::cosh, std::cosh>(Op::cosh, "cosh", [](In x, In) { return image(Op::sinh, x); }),
    elementary<tile_math::tanh, std::tanh>(Op::tanh, "tanh", [](In, In y) { return 1 - y * y; }),
    elementary<tile_math::asin, std::asin>(Op::asin, "asin", [](In x, In) { return 1 / sqrt(1 - x * x); }),
    elementary<tile_math::acos, std::acos>(Op::acos, "acos", [](In x, In) { return -1 / sqrt(1 - x * x); }),
    elementary<tile_math::atan, std::atan>(Op::atan, "atan", [](In x, In) { return 1 / (1 + x * x); }),
    elementary<tile_math::asinh, std::asinh>(Op::asinh, "asinh",
                                             [](In x, In) { return 1 / sqrt(x * x + 1); }),
    elementary<tile_math::acosh, std::acosh>(Op::acosh, "acosh",
                                             [](In x, In) { return 1 / sqrt(x * x - 1); }),
    elementary<tile_math::atanh, std::atanh>(Op::atanh, "atanh", [](In x, In) { return 1 / (1 - x * x); })};

constexpr std::size_t place_in_table(Op op) {
  return static_cast<std::size_t>(op) - static_cast<std::size_t>(Op::add);
}

static_assert(std::ranges::all_of(operation_table, [](const Operation& entry) {
  return &entry == &operation_table[place_in_table(entry.op)];
}));

/// Spelled out, since a compiler that is left to fuse may pick either product of a sum, or none.
template <class Value>
Value multiply_add(Value a, Value b, Value c) {
  if constexpr (std::is_same_v<Value, double>) {
    return multiply_add(spread<Pack>(a), spread<Pack>(b), spread<Pack>(c))[0];
  } else {
    const auto batch = [](Pack pack) { return std::bit_cast<xsimd::batch<double>>(pack); };
    return std::bit_cast<Pack>(xsimd::fma(batch(a), batch(b), batch(c)));
  }
}

template <bool HasC, bool HasE, bool HasGamma = true>
[[gnu::flatten]] void combine(const Combination& terms, double* out, Index size) {
  over_elements(size, [terms, out]<class Value>(Value, Index i) {
    const auto a = load<Value>(terms.a + i);
    Value sum = terms.beta * load<Value>(terms.b + i);
    if constexpr (HasC) {
      sum = multiply_add<Value>(terms.alpha * a, load<Value>(terms.c + i), sum);
    } else {
      sum = multiply_add(spread<Value>(terms.alpha), a, sum);
    }
    if constexpr (HasE) {
      sum = multiply_add<Value>(spread<Value>(terms.gamma), sum, terms.delta * load<Value>(terms.e + i));
    } else if constexpr (HasGamma) {
      sum *= terms.gamma;
    }
    store(out + i, sum);
  });
}

/// For i from `first` up to `end`, sums[i] takes the terms i, i + round and so on.
template <bool HasB>
[[gnu::flatten]] void add_rounds(const double* a, const double* b, Index first, Index end, Index round,
                                 Index rounds, double* sums) {
  detail::over_lanes(end - first, [=]<class Group>(Group lanes) {
    using Value = typename Group::Value;
    typename Group::Values totals{};
    for (Index n = 0, at = first; n < rounds; ++n, at += round) {
      lanes.each([&](Index k, Index i) {
        const auto term = load<Value>(a + at + i);
        totals[k] = HasB ? multiply_add(term, load<Value>(b + at + i), totals[k]) : term + totals[k];
      });
    }
    lanes.each([&](Index k, Index i) { store(sums + first + i, totals[k]); });
  });
}

}  // namespace

std::span<const Operation> operations() { return operation_table; }

const Operation& operation(Op op) { return operation_table.at(place_in_table(op)); }

void Combination::write(double* out, Index size) const {
  if (c == nullptr && e == nullptr && gamma == 1) return combine<false, false, false>(*this, out, size);
  if (c == nullptr)
    return e == nullptr ? combine<false, false>(*this, out, size) : combine<false, true>(*this, out, size);
  e == nullptr ? combine<true, false>(*this, out, size) : combine<true, true>(*this, out, size);
}

void ordered_sum(TileIn a, const double* b, TileOut out) {
  const Index width = a.rows();
  Index count = std::min(partial_sums, a.cols());
  Scratch sums(width, count);
  // The partial sums of all lanes lie side by side, as do the terms that they take next.
  const Index round = sums.size();
  const Index longer = a.size() % round;
  const auto add_up = b == nullptr ? add_rounds<false> : add_rounds<true>;
  add_up(a.data(), b, 0, longer, round, a.size() / round + 1, sums.data());
  add_up(a.data(), b, longer, round, round, a.size() / round, sums.data());
  for (Index half = partial_sums / 2; half > 0; count = std::min(count, half), half /= 2) {
    if (count > half) sums.columns(0, count - half) += sums.columns(half, count - half);
  }
  out = sums.columns(0, 1);
}

Processor kernels_processor() {
  std::vector<std::string> flags;
#ifdef __AVX__
  flags.emplace_back("-mavx");
#endif
#ifdef __AVX2__
  flags.emplace_back("-mavx2");
#endif
#ifdef __FMA__
  flags.emplace_back("-mfma");
#endif
#ifdef __AVX512VL__
  flags.emplace_back("-march=x86-64-v4");
#endif
  return {pack_size, flags, multiply_add<double>};
}

}  // namespace mirrorflow
