// A pair of normals takes 64 bits. SplitMix64 hashes the key and the column to that many once for all lanes,
// and each path once for a run. Their exclusive or is already uniform, but the bits of two paths would always
// differ alike. A few products, which together are a bijection, remove that tie. Box and Muller do the rest.

#include <mirrorflow/lib/random/keyed_normals.hpp>

#include <xsimd/xsimd.hpp>

#include <array>
#include <bit>
#include <cstring>
#include <numbers>

namespace mirrorflow {

namespace {

constexpr Index float_lanes = xsimd::batch<float>::size;
using Floats = float __attribute__((vector_size(4 * float_lanes)));
using Words32 = std::uint32_t __attribute__((vector_size(4 * float_lanes)));
using Integers = std::int32_t __attribute__((vector_size(4 * float_lanes)));

/// So many vectors are worked on in step: one alone would leave the processor waiting on its own results.
constexpr Index in_step = 4;

/// 64 bits for each lane.
struct WordPair {
  Words32 low;
  Words32 high;
};

/// a * b, never fused with a later sum: only some processors could, and here that would show in the 7th
/// digit.
[[gnu::always_inline]] inline Floats rounded_product(Floats a, Floats b) {
  Floats product = a * b;
#if defined(__x86_64__)
  asm("" : "+v"(product));
#elif defined(__aarch64__)
  asm("" : "+w"(product));
#else
  asm("" : "+m"(product));
#endif
  return product;
}

[[gnu::always_inline]] inline Floats cubic(Floats x, const std::array<float, 4>& terms) {
  const Floats top = rounded_product(x, terms[3] - Floats{}) + terms[2];
  return rounded_product(rounded_product(top, x) + terms[1], x) + terms[0];
}

[[gnu::always_inline]] inline Floats signed_value(Words32 bits) {
  return __builtin_convertvector(std::bit_cast<Integers>(bits), Floats);
}

[[gnu::always_inline]] inline WordPair mixed(WordPair bits) {
  auto [a, b] = bits;
  a *= 0x9e3779b9;
  b = (b ^ (a >> 16)) * 0xbf58476d;
  a = (a ^ (b >> 16)) * 0x94d049bb;
  b = (b ^ (a >> 16)) * 0x1ce4e5b9;
  return {a ^ (b >> 16), b};
}

// The cubics are Chebyshev fits on just the ranges that occur, good to a float's last digit.

/// sqrt(-log2 u) for a uniform u, with the sign of the last bit. u = 2^e m with m near 1, and
/// log(m) = -2 atanh(z) with z = (1 - m)/(1 + m).
[[gnu::always_inline]] inline Floats signed_radius(Words32 bits) {
  constexpr auto low = std::bit_cast<std::uint32_t>(std::numbers::sqrt2_v<float> / 2);
  const Words32 moved =
      std::bit_cast<Words32>(signed_value(bits >> 1 | 1)) + (std::bit_cast<std::uint32_t>(1.0F) - low);
  const auto m = std::bit_cast<Floats>((moved & 0x7fffff) + low);
  const Floats z = (1 - m) / (1 + m);
  const Floats square =
      rounded_product(z, cubic(z * z, {2.88539008F, 0.961798839F, 0.576715124F, 0.431719374F})) +
      signed_value(127 + 31 - (moved >> 23));
  return std::bit_cast<Floats>(
      std::bit_cast<Words32>(xsimd::sqrt(std::bit_cast<xsimd::batch<float>>(square))) ^ (bits << 31));
}

/// A uniform point on the right half of the circle: doubling an angle in [-pi/4, pi/4] keeps the series
/// short.
[[gnu::always_inline]] inline std::array<Floats, 2> half_circle_point(Words32 bits) {
  const Floats angle = signed_value(bits) * (std::numbers::pi_v<float> / 4 * 0x1p-31F);
  const Floats sine =
      angle * cubic(angle * angle, {0.999999997F, -0.166666507F, 0.00833203579F, -0.000195039043F});
  return {1 - rounded_product(sine, sine + sine),
          sine * cubic(angle * angle, {1.99999994F, -0.999997128F, 0.0833100298F, -0.00271715585F})};
}

/// A vector of lanes in a pair of columns.
struct Patch {
  Index lane;
  Index column;
  WordPair counter;
};

/// Writes normals to a tile whose width is a multiple of half a vector.
struct PatchWriter {
  const std::uint32_t* low_words;
  const std::uint32_t* high_words;
  double* target;
  Index width;
  double scale;

  /// Fills patch_of(0), ..., patch_of(Count - 1), or only the first half of the lanes of each.
  template <Index Count, bool OnlyHalf = false, class PatchOf>
  [[gnu::always_inline]] void fill(PatchOf patch_of) const {
    std::array<WordPair, Count> bits;
    std::array<Floats, Count> radii;
#pragma GCC unroll 4
    for (Index k = 0; k < Count; ++k) {
      const Patch patch = patch_of(k);
      bits[k] = mixed({words_at(low_words + patch.lane) ^ patch.counter.low,
                       words_at(high_words + patch.lane) ^ patch.counter.high});
    }
#pragma GCC unroll 4
    for (Index k = 0; k < Count; ++k) radii[k] = signed_radius(bits[k].low);
#pragma GCC unroll 4
    for (Index k = 0; k < Count; ++k) {
      const Patch patch = patch_of(k);
      const auto [x, y] = half_circle_point(bits[k].high);
      put<OnlyHalf>(radii[k] * x, patch.lane, patch.column);
      put<OnlyHalf>(radii[k] * y, patch.lane, patch.column + 1);
    }
  }

  /// All pairs of columns in one vector of lanes.
  template <class CounterOf>
  [[gnu::always_inline]] void fill_lanes(Index lane, Index columns, CounterOf counter_of) const {
    Index j = 0;
    const auto patch_of = [&](Index k) { return Patch{lane, j + 2 * k, counter_of(j + 2 * k)}; };
    const bool only_half = lane + float_lanes > width;
    for (; j + 2 * in_step <= columns; j += 2 * in_step)
      only_half ? fill<in_step, true>(patch_of) : fill<in_step>(patch_of);
    for (; j < columns; j += 2) only_half ? fill<1, true>(patch_of) : fill<1>(patch_of);
  }

  [[gnu::always_inline]] static Words32 words_at(const std::uint32_t* source) {
    Words32 words;
    std::memcpy(&words, source, sizeof words);
    return words;
  }

  template <bool OnlyHalf>
  [[gnu::always_inline]] void put(Floats normals, Index lane, Index column) const {
    using Doubles = xsimd::batch<double>;
    using Wide = double __attribute__((vector_size(8 * float_lanes)));
    const auto halves = std::bit_cast<std::array<Doubles, 2>>(__builtin_convertvector(normals, Wide));
    double* const place = target + column * width + lane;
    (halves[0] * scale).store_unaligned(place);
    if constexpr (!OnlyHalf) (halves[1] * scale).store_unaligned(place + float_lanes / 2);
  }
};

std::uint64_t counter_word(KeyedNormals::Key key, Index column) {
  return scramble(static_cast<std::uint64_t>(key) + golden_gamma * static_cast<std::uint64_t>(column));
}

/// A wide tile takes vectors of lanes in step, and a narrow one pairs of columns.
[[gnu::flatten]] void fill_with_one_key(const PatchWriter writer, KeyedNormals::Key key, Index columns) {
  const auto counter_of = [key](Index column) {
    const std::uint64_t word = counter_word(key, column);
    return WordPair{Words32{} + static_cast<std::uint32_t>(word),
                    Words32{} + static_cast<std::uint32_t>(word >> 32)};
  };
  const Index grouped = writer.width - writer.width % (in_step * float_lanes);
  for (Index j = 0; grouped > 0 && j < columns; j += 2) {
    const WordPair counter = counter_of(j);
    for (Index lane = 0; lane < grouped; lane += in_step * float_lanes)
      writer.fill<in_step>([&](Index k) { return Patch{lane + k * float_lanes, j, counter}; });
  }
  for (Index lane = grouped; lane < writer.width; lane += float_lanes)
    writer.fill_lanes(lane, columns, counter_of);
}

/// Calls fill(tile) on `out` or, if that ends inside a half vector, on a wider tile.
template <class Fill>
void in_half_vectors(TileOut out, Fill fill) {
  constexpr Index half = float_lanes / 2;
  if (out.rows() % half == 0) return fill(out);
  Scratch padded(out.rows() + half - out.rows() % half, out.cols());
  fill(padded);
  for (Index lane = 0; lane < out.rows(); ++lane) out.row(lane) = padded.row(lane);
}

/// Turns sqrt(-log2 u) into sqrt(-2 log u).
constexpr double radius_unit = 1.1774100225154747;

}  // namespace

KeyedNormals::KeyedNormals(std::uint64_t seed, Index first_path, Index width, Purpose purpose)
    : salt_(scramble(scramble(seed) ^ static_cast<std::uint64_t>(purpose) << 32)),
      low_words_((width + float_lanes - 1) / float_lanes * float_lanes),
      high_words_(low_words_.size()) {
  for (Index lane = 0; lane < width; ++lane) {
    const std::uint64_t word = scramble(salt_ + scramble(first_path + lane));
    low_words_[lane] = static_cast<std::uint32_t>(word);
    high_words_[lane] = static_cast<std::uint32_t>(word >> 32);
  }
}

void KeyedNormals::fill(Key key, TileOut out, double deviation) const {
  in_half_vectors(out, [&](TileOut whole) {
    fill_with_one_key(
        {low_words_.data(), high_words_.data(), whole.data(), whole.rows(), radius_unit * deviation}, key,
        whole.cols());
  });
}

void KeyedNormals::fill(std::span<const Key> keys, TileOut out, double deviation) const {
  in_half_vectors(out, [&](TileOut whole) {
    const PatchWriter writer{low_words_.data(), high_words_.data(), whole.data(), whole.rows(),
                             radius_unit * deviation};
    for (Index lane = 0; lane < whole.rows(); lane += float_lanes) {
      writer.fill_lanes(lane, whole.cols(), [&](Index column) {
        WordPair counter{};
        for (Index k = 0; k < float_lanes && lane + k < out.rows(); ++k) {
          const std::uint64_t word = counter_word(keys[lane + k], column);
          counter.low[k] = static_cast<std::uint32_t>(word);
          counter.high[k] = static_cast<std::uint32_t>(word >> 32);
        }
        return counter;
      });
    }
  });
}

}  // namespace mirrorflow
