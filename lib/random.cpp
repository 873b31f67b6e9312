#include <mirrorflow/lib/random.hpp>

#include <xsimd/xsimd.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

namespace mirrorflow {

namespace {

using Batch = xsimd::batch<double>;
using Bits = xsimd::batch<std::uint64_t>;
constexpr Index batch_size = Batch::size;
constexpr std::uint64_t bits_of_one = std::bit_cast<std::uint64_t>(1.0);
constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63;

/// SplitMix64's output function: a bijection in which every input bit moves every output bit.
std::uint64_t scramble(std::uint64_t z) {
  z += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// Holds the generators of one vector of lanes in registers, and writes them back when it ends.
class Generator {
 public:
  explicit Generator(std::uint64_t* words) : words_(words) {
    for (int k = 0; k < 4; ++k) state_[k] = Bits::load_unaligned(words + k * batch_size);
  }
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;
  ~Generator() {
    for (int k = 0; k < 4; ++k) state_[k].store_unaligned(words_ + k * batch_size);
  }

  Bits next() {
    auto& [a, b, c, d] = state_;
    const Bits result = rotate(a + d, 23) + a;
    const Bits carried = b << 17;
    c = c ^ a;
    d = d ^ b;
    b = b ^ c;
    a = a ^ d;
    c = c ^ carried;
    d = rotate(d, 45);
    return result;
  }

 private:
  static Bits rotate(Bits x, int count) { return (x << count) | (x >> (64 - count)); }

  std::uint64_t* words_;
  std::array<Bits, 4> state_;
};

/// Uniform in [1, 2), from the top 52 bits.
Batch one_to_two(Bits bits) { return std::bit_cast<Batch>((bits >> 12) | Bits(bits_of_one)); }

template <std::size_t Count>
Batch polynomial(Batch x, const std::array<double, Count>& terms) {
  Batch sum(terms[Count - 1]);
  for (std::size_t k = Count - 1; k-- > 0;) sum = xsimd::fma(sum, x, Batch(terms[k]));
  return sum;
}

/// -2 log(u) for u in (0, 1]: u = 2^e m with m near 1, and log(m) = 2 atanh((m - 1)/(m + 1)) by its series.
Batch squared_radius(Batch u) {
  constexpr std::uint64_t low = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
  const Bits moved = std::bit_cast<Bits>(u) + Bits(bits_of_one - low);
  const Batch e =
      std::bit_cast<Batch>((moved >> 52) | Bits(std::bit_cast<std::uint64_t>(0x1p52))) - (0x1p52 + 1023);
  const Batch m = std::bit_cast<Batch>((moved & Bits((std::uint64_t{1} << 52) - 1)) + Bits(low));
  const Batch z = (1.0 - m) / (1.0 + m);
  constexpr std::array terms{4.0, 4.0 / 3, 4.0 / 5, 4.0 / 7, 4.0 / 9, 4.0 / 11, 4.0 / 13, 4.0 / 15, 4.0 / 17};
  return xsimd::fnma(e, Batch(2 * std::numbers::ln2), z * polynomial(z * z, terms));
}

/// A uniform point of the unit circle. Doubling an angle in [-pi/4, pi/4) covers the right half with one
/// short series; a spare bit picks the half.
std::array<Batch, 2> direction(Bits bits) {
  const Batch half =
      xsimd::fms(one_to_two(bits), Batch(std::numbers::pi / 2), Batch(0.75 * std::numbers::pi));
  constexpr std::array terms{1.0,          -1.0 / 6,        1.0 / 120,        -1.0 / 5040,
                             1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800, -1.0 / 1307674368000};
  constexpr std::array twice_cosine{2.0,         -1.0,           2.0 / 24,        -2.0 / 720,
                                    2.0 / 40320, -2.0 / 3628800, 2.0 / 479001600, -2.0 / 87178291200};
  const Batch square = half * half;
  const Batch sine = half * polynomial(square, terms);
  const Batch across = xsimd::fnma(sine + sine, sine, Batch(1.0));
  return {std::bit_cast<Batch>(std::bit_cast<Bits>(across) ^ ((bits << 52) & Bits(sign_bit))),
          sine * polynomial(square, twice_cosine)};
}

/// Calls fill(generator, first lane, tile) for each vector of lanes, on a padded copy if the last is partial.
template <class Fill>
void for_each_generator(std::vector<std::uint64_t>& words, TileOut out, Fill fill) {
  const Index padded = static_cast<Index>(words.size()) / 4;
  const auto run = [&](TileOut target) {
    for (Index lane = 0; lane < padded; lane += batch_size) {
      Generator generator(words.data() + 4 * lane);
      fill(generator, lane, target.data() + lane, padded);
    }
  };
  if (padded == out.rows()) return run(out);
  Scratch wide(padded, out.cols());
  run(wide);
  out = wide.topRows(out.rows());
}

}  // namespace

RandomStreams::RandomStreams(std::uint64_t seed, Index first_path, Index width, Purpose purpose, int level) {
  const Index padded = (width + batch_size - 1) / batch_size * batch_size;
  words_.resize(4 * padded);
  spare_.resize(padded);
  for (Index k = 0; k < 4; ++k) {
    // Each word has its own key, so two streams coincide only if four 64-bit hashes do.
    const std::uint64_t key = scramble(scramble(seed) ^ (static_cast<std::uint64_t>(purpose) << 32 |
                                                         static_cast<std::uint64_t>(level) << 8 | k));
    for (Index lane = 0; lane < padded; ++lane) {
      words_[4 * (lane - lane % batch_size) + k * batch_size + lane % batch_size] =
          scramble(key + scramble(first_path + lane));
    }
  }
}

void RandomStreams::normals(TileOut out, double deviation) {
  const Index count = out.cols();
  if (count == 0) return;
  const Index first = has_spare_ ? 1 : 0;
  double* spare = spare_.data();
  for_each_generator(words_, out, [=](Generator& generator, Index lane, double* target, Index stride) {
    if (first == 1) (Batch::load_unaligned(spare + lane) * deviation).store_unaligned(target);
    for (Index j = first; j < count; j += 2) {
      const Batch radius = xsimd::sqrt(squared_radius(2.0 - one_to_two(generator.next())));
      const auto [across, up] = direction(generator.next());
      (radius * across * deviation).store_unaligned(target + j * stride);
      if (j + 1 < count) {
        (radius * up * deviation).store_unaligned(target + (j + 1) * stride);
      } else {
        (radius * up).store_unaligned(spare + lane);
      }
    }
  });
  has_spare_ = (count - first) % 2 == 1;
}

void RandomStreams::uniforms(TileOut out) {
  for_each_generator(words_, out,
                     [count = out.cols()](Generator& generator, Index, double* target, Index stride) {
                       for (Index j = 0; j < count; ++j)
                         (one_to_two(generator.next()) - 1.0).store_unaligned(target + j * stride);
                     });
}

}  // namespace mirrorflow
