#include <mirrorflow/lib/tile_math.hpp>

#include <xsimd/xsimd.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

namespace mirrorflow::tile_math {
namespace {

using Batch = xsimd::batch<double>;
using Bits = xsimd::batch<std::uint64_t>;
constexpr Index batch_size = Batch::size;
constexpr double smallest_normal = std::numeric_limits<double>::min();

/// The tail goes through the same vector code, so a value does not depend on where it sits in the tile.
template <class Function>
[[gnu::flatten]] void apply(TileIn x, TileOut out, Function function) {
  const double* source = x.data();
  double* target = out.data();
  const Index size = x.size();
  Index i = 0;
  for (; i + batch_size <= size; i += batch_size)
    function(Batch::load_unaligned(source + i)).store_unaligned(target + i);
  if (i == size) return;
  std::array<double, batch_size> tail{};
  for (Index k = 0; k < batch_size; ++k) tail[k] = source[std::min(i + k, size - 1)];
  function(Batch::load_unaligned(tail.data())).store_unaligned(tail.data());
  std::copy_n(tail.begin(), size - i, target + i);
}

/// exp(x) = 2^n exp(r) with |r| <= ln(2)/2, by a polynomial. It is the softmax's main cost, and this form
/// has no division and no conversion to integers, which AVX2 lacks.
[[gnu::always_inline]] inline Batch exponential(Batch x) {
  constexpr double rounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  constexpr double ln2_high = 0x1.62e42feep-1;
  constexpr double ln2_low = 0x1.a39ef35793c76p-33;
  const Batch shifted = xsimd::fma(x, Batch(std::numbers::log2e), Batch(rounder));
  const Batch n = shifted - rounder;
  const Batch r = xsimd::fnma(n, Batch(ln2_low), xsimd::fnma(n, Batch(ln2_high), x));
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
  const Batch square = r * r;
  Batch even(terms[10]);
  Batch odd(terms[9]);
#pragma GCC unroll 4
  for (int k = 8; k > 0; k -= 2) {
    even = xsimd::fma(even, square, Batch(terms[k]));
    odd = xsimd::fma(odd, square, Batch(terms[k - 1]));
  }
  const Batch series = xsimd::fma(xsimd::fma(xsimd::fma(even, r, odd), r, Batch(terms[0])), r, Batch(2.0));
  const Batch power = std::bit_cast<Batch>((std::bit_cast<Bits>(shifted) + Bits(1022)) << 52);
  const Batch bounded = xsimd::select(x > Batch(709.79), Batch(infinity), series * power);
  return xsimd::select(x < Batch(-708.0), Batch(0.0), bounded);
}

Batch logarithm(Batch x) {
  const auto denormal = x < Batch(smallest_normal);
  return xsimd::log(xsimd::select(denormal, x * 0x1p54, x)) -
         xsimd::select(denormal, Batch(54 * std::numbers::ln2), Batch(0.0));
}

}  // namespace

Index vector_lanes() { return batch_size; }

void exp(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return exponential(v); });
}
void log(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return logarithm(v); });
}
void log1p(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::log1p(v); });
}
void sin(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::sin(v); });
}
void cos(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::cos(v); });
}
void tan(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::tan(v); });
}
void sinh(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::sinh(v); });
}
void cosh(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::cosh(v); });
}
void tanh(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::tanh(v); });
}
void asin(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::asin(v); });
}
void acos(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::acos(v); });
}
void atan(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::atan(v); });
}
void asinh(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::asinh(v); });
}
void acosh(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::select(v < Batch(1.0), Batch(not_a_number), xsimd::acosh(v)); });
}
void atanh(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::atanh(v); });
}
void sqrt(TileIn x, TileOut out) {
  apply(x, out, [](Batch v) { return xsimd::sqrt(v); });
}

void pow(TileIn base, TileIn exponent, TileOut out) {
  Scratch power(base);
  log(base, power);
  power *= exponent;
  exp(power, power);
  for (Index i = 0; i < base.size(); ++i) {
    const bool ordinary = base(i) > 0 && base(i) < infinity && std::isfinite(exponent(i));
    out(i) = ordinary ? power(i) : std::pow(base(i), exponent(i));
  }
}

}  // namespace mirrorflow::tile_math
