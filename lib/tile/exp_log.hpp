#pragma once

// exp and log for the bodies of lanewise loops, where they share a pass over the tile with the work around
// them. Neither converts between reals and integers, which AVX2 cannot do.

#include <mirrorflow/lib/lanewise.hpp>

#include <bit>
#include <numbers>

namespace mirrorflow {

namespace detail {

using PackBits = std::uint64_t __attribute__((vector_size(sizeof(Pack))));

template <class Value>
using Bits = std::conditional_t<std::is_same_v<Value, double>, std::uint64_t, PackBits>;

/// The first has so few digits that its product with an exponent is exact.
inline constexpr double ln2_high = 0x1.62e42feep-1;
inline constexpr double ln2_low = 0x1.a39ef35793c76p-33;

/// The sum of terms[k] x^k, for an odd number of terms, in two chains that do not wait for each other.
template <class Value, std::size_t Count>
[[gnu::always_inline]] inline Value polynomial(Value x, const std::array<double, Count>& terms) {
  const Value square = x * x;
  auto even = spread<Value>(terms[Count - 1]);
  auto odd = spread<Value>(terms[Count - 2]);
#pragma GCC unroll 4
  for (std::size_t k = Count - 3; k > 0; k -= 2) {
    even = even * square + terms[k];
    odd = odd * square + terms[k - 1];
  }
  return (even * x + odd) * x + terms[0];
}

}  // namespace detail

/// exp(x) = 2^n exp(r) with |r| <= ln(2)/2. Results below the smallest normal number are zero: denormals
/// would slow everything downstream.
template <class Value>
[[gnu::always_inline]] inline Value exponential(Value x) {
  constexpr double rounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  // A Chebyshev fit of 2 (exp(r) - 1)/r: twice, against 2^(n-1), so that n = 1024 is in range.
  constexpr std::array terms{2.0,
                             1.000000000000001,
                             0.3333333333333334,
                             0.08333333333314628,
                             0.016666666666652282,
                             0.0027777777864977198,
                             0.00039682539749600986,
                             4.960300869399537e-05,
                             5.511451085149287e-06,
                             5.525271448289445e-07,
                             5.021041274791402e-08};
  const Value shifted = x * std::numbers::log2e + rounder;
  const Value n = shifted - rounder;
  const Value r = (x - n * detail::ln2_high) - n * detail::ln2_low;
  const auto power = std::bit_cast<Value>((std::bit_cast<detail::Bits<Value>>(shifted) + 1022) << 52);
  const Value result = (detail::polynomial(r, terms) * r + 2) * power;
  return x < -708 ? Value{} : x > 709.79 ? spread<Value>(infinity) : result;
}

/// x = 2^e (1 + f) with 1 + f within a factor sqrt(2) of 1, and log(1 + f) = 2 atanh(s) with s = f/(2 + f).
template <class Value>
[[gnu::always_inline]] inline Value logarithm(Value x) {
  constexpr auto low = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
  // A Chebyshev fit, in s^2, of 2 (atanh(s) - s)/s^3.
  constexpr std::array terms{0.666666666666667,   0.39999999999899444, 0.2857142862600327,
                             0.22222211130259878, 0.18182889455674947, 0.15331710618210773,
                             0.14616585424888623};
  const auto denormal = x < std::numeric_limits<double>::min();
  const auto bits = std::bit_cast<detail::Bits<Value>>(denormal ? x * 0x1p54 : x) +
                    (std::bit_cast<std::uint64_t>(1.0) - low);
  const Value e = std::bit_cast<Value>((bits >> 52) | std::bit_cast<std::uint64_t>(0x1p52)) -
                  (denormal ? spread<Value>(0x1p52 + 1023 + 54) : spread<Value>(0x1p52 + 1023));
  const Value f = std::bit_cast<Value>((bits & ((std::uint64_t{1} << 52) - 1)) + low) - 1;
  const Value s = f / (2 + f);
  const Value rest = s * (f - s * s * detail::polynomial(s * s, terms)) - e * detail::ln2_low;
  const Value result = e * detail::ln2_high + (f - rest);
  return x > 0 ? (x < infinity ? result : x)
               : (x == 0 ? spread<Value>(-infinity) : spread<Value>(not_a_number));
}

/// log(1 + x) for a finite x, with the digits of a small x that the sum rounds away.
template <class Value>
[[gnu::always_inline]] inline Value log_one_plus(Value x) {
  const Value sum = 1 + x;
  return logarithm(sum) + (x - (sum - 1)) / sum;
}

}  // namespace mirrorflow
