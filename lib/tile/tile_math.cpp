#include <mirrorflow/lib/tile/exp_log.hpp>
#include <mirrorflow/lib/tile/tile_math.hpp>

#include <xsimd/xsimd.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace mirrorflow::tile_math {
namespace {

using Batch = xsimd::batch<double>;
constexpr Index batch_size = Batch::size;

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

}  // namespace

Index vector_lanes() { return batch_size; }

void exp(TileIn x, TileOut out) {
  map_elements(out, [](auto v) { return exponential(v); }, x);
}
void log(TileIn x, TileOut out) {
  map_elements(out, [](auto v) { return logarithm(v); }, x);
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
