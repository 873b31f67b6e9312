#include <mirrorflow/lib/random/random.hpp>

#include <xsimd/xsimd.hpp>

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

template <class Words>
[[gnu::always_inline]] inline Words xoshiro(Words& a, Words& b, Words& c, Words& d) {
  const Words old_a = a, old_b = b, result = a + d, turned = d ^ old_b;
  a = old_a ^ turned;
  b = old_b ^ c ^ old_a;
  c = c ^ old_a ^ (old_b << 17);
  d = (turned << 45) | (turned >> 19);
  return result;
}

/// The next `Count` outputs of the generators of one vector of lanes. The compiler's own vector type lets it
/// use rotations and three-way logic where the processor has them. Copy no arrays of vectors here: GCC does
/// that in halves for most processors, and each load of a whole then waits for both.
template <int Count>
[[gnu::always_inline]] inline void next_bits(std::uint64_t* words, Bits* results) {
  using Words = std::uint64_t __attribute__((vector_size(sizeof(Bits))));
  auto* state = reinterpret_cast<Words*>(words);
  Words a = state[0], b = state[1], c = state[2], d = state[3];
#pragma GCC unroll 8
  for (int k = 0; k < Count; ++k) results[k] = std::bit_cast<Bits>(xoshiro(a, b, c, d));
  state[0] = a;
  state[1] = b;
  state[2] = c;
  state[3] = d;
}

/// Uniform in [1, 2), from the top 52 bits.
Batch one_to_two(Bits bits) { return std::bit_cast<Batch>((bits >> 12) | Bits(bits_of_one)); }

/// Several independent vectors, worked on in step: one alone would leave the processor waiting on its own
/// results.
constexpr Index interleaved = 4;
constexpr Index group_lanes = interleaved * batch_size;
using Group = std::array<Batch, interleaved>;

template <class Rule>
[[gnu::always_inline]] inline Group each(Rule rule) {
  return {rule(0), rule(1), rule(2), rule(3)};
}

template <std::size_t Count>
[[gnu::always_inline]] inline Group polynomial(const Group& x, const std::array<double, Count>& terms) {
  Group sum = each([&](Index) { return Batch(terms[Count - 1]); });
#pragma GCC unroll 8
  for (std::size_t n = 2; n <= Count; ++n)
    sum = each([&](Index k) { return xsimd::fma(sum[k], x[k], Batch(terms[Count - n])); });
  return sum;
}

// The polynomials are Chebyshev fits on just the ranges that occur, good to a few parts in 1e15.

constexpr double root_of_two_ln2 = 1.1774100225154747;

/// sqrt(-log2 u) for u in (0, 1]: u = 2^e m with m near 1, and log(m) = -2 atanh(z) with z = (1 - m)/(1 +
/// m).
[[gnu::always_inline]] inline Group radius(const std::array<Bits, 2 * interleaved>& bits) {
  constexpr std::uint64_t low = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
  constexpr std::array terms{2.8853900817779277,  0.9617966939243346, 0.5770780172463286, 0.4121984020482752,
                             0.32061638813224547, 0.2614442493522915, 0.2429160853987535};
  const auto moved = [&](Index k) {
    return std::bit_cast<Bits>(2.0 - one_to_two(bits[2 * k])) + Bits(bits_of_one - low);
  };
  const Group z = each([&](Index k) {
    const auto m = std::bit_cast<Batch>((moved(k) & Bits((std::uint64_t{1} << 52) - 1)) + Bits(low));
    return (1.0 - m) / (1.0 + m);
  });
  const Group series = polynomial(each([&](Index k) { return z[k] * z[k]; }), terms);
  return each([&](Index k) {
    const Batch e =
        std::bit_cast<Batch>((moved(k) >> 52) | Bits(std::bit_cast<std::uint64_t>(0x1p52))) - (0x1p52 + 1023);
    return xsimd::sqrt(xsimd::fms(z[k], series[k], e));
  });
}

/// Turns pair k of `bits` into two normals, for put(k, 0 or 1, value) (Box and Muller). Doubling an angle
/// in
/// [-pi/4, pi/4) covers the right half of the circle with short series, and a spare bit picks the half.
template <class Put>
[[gnu::always_inline]] inline void make_normals(const std::array<Bits, 2 * interleaved>& bits,
                                                double deviation, Put put) {
  constexpr std::array sine_terms{0.9999999999999957,     -0.16666666666616686,   0.00833333332387815,
                                  -0.0001984126329839051, 2.7555271893389817e-06, -2.475655877198039e-08};
  constexpr std::array twice_cosine_terms{2.0,
                                          -0.999999999999985,
                                          0.08333333333294461,
                                          -0.0027777777739957316,
                                          4.960315707712597e-05,
                                          -5.511046776969484e-07,
                                          4.126090875932459e-09};
  const Group length = radius(bits);
  const Group half = each([&](Index k) {
    return xsimd::fms(one_to_two(bits[2 * k + 1]), Batch(std::numbers::pi / 2),
                      Batch(0.75 * std::numbers::pi));
  });
  const Group square = each([&](Index k) { return half[k] * half[k]; });
  const Group sine_series = polynomial(square, sine_terms);
  const Group twice_cosine = polynomial(square, twice_cosine_terms);
#pragma GCC unroll 4
  for (Index k = 0; k < interleaved; ++k) {
    const Batch sine = half[k] * sine_series[k];
    const Batch scaled = std::bit_cast<Batch>(std::bit_cast<Bits>(length[k] * (deviation * root_of_two_ln2)) ^
                                              ((bits[2 * k + 1] << 52) & Bits(sign_bit)));
    put(k, 0, scaled * xsimd::fnma(sine * sine, Batch(2.0), Batch(1.0)));
    put(k, 1, scaled * sine * twice_cosine[k]);
  }
}

/// A lone path would leave all lanes but one idle, so its registers run across its draws. The bits of a group
/// are made while the one before turns into normals. Returns how many it made: all but less than a group.
[[gnu::flatten]] Index normals_in_a_row(std::uint64_t* words, double* out, Index count, double deviation) {
  using Pairs = std::array<std::array<std::uint64_t, group_lanes>, 2>;
  alignas(Batch) std::array<Pairs, 2> drawn;
  std::uint64_t a = words[0], b = words[batch_size], c = words[2 * batch_size], d = words[3 * batch_size];
  const auto draw = [&](Pairs& pairs) {
#pragma GCC unroll 4
    for (Index i = 0; i < group_lanes; ++i) {
      for (auto& half : pairs) half[i] = xoshiro(a, b, c, d);
    }
  };
  const Index groups = count / (2 * group_lanes);
  if (groups > 0) draw(drawn[0]);
  for (Index group = 0; group < groups; ++group, out += 2 * group_lanes) {
    if (group + 1 < groups) draw(drawn[(group + 1) % 2]);
    std::array<Bits, 2 * interleaved> bits;
    for (Index k = 0; k < 2 * interleaved; ++k)
      bits[k] = Bits::load_aligned(&drawn[group % 2][k % 2][k / 2 * batch_size]);
    alignas(Batch) std::array<std::array<double, group_lanes>, 2> made;
    make_normals(bits, deviation, [&](Index k, Index second, Batch value) {
      value.store_aligned(&made[second][k * batch_size]);
    });
    // Not xsimd::zip_lo, whose order differs between its versions.
    for (Index i = 0; i < group_lanes; ++i) {
      out[2 * i] = made[0][i];
      out[2 * i + 1] = made[1][i];
    }
  }
  words[0] = a;
  words[batch_size] = b;
  words[2 * batch_size] = c;
  words[3 * batch_size] = d;
  return groups * 2 * group_lanes;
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
  if (out.rows() == std::ssize(spare_)) return fill_whole_vectors(out, deviation);
  if (out.rows() == 1 && out.cols() > 2 * group_lanes) {
    Index done = has_spare_ ? 1 : 0;
    normals(out.columns(0, done), deviation);
    done += normals_in_a_row(words_.data(), out.data() + done, out.cols() - done, deviation);
    return normals(out.columns(done, out.cols() - done), deviation);
  }
  Scratch padded(std::ssize(spare_), out.cols());
  fill_whole_vectors(padded, deviation);
  for (Index lane = 0; lane < out.rows(); ++lane) out.row(lane) = padded.row(lane);
}

[[gnu::flatten]] void RandomStreams::fill_whole_vectors(TileOut out, double deviation) {
  const Index width = out.rows();
  if (out.cols() == 0) return;
  TileOut spare(spare_.data(), width, 1);
  const Index first = has_spare_ ? 1 : 0;
  if (has_spare_) out.columns(0, 1) = (deviation / spare_deviation_) * spare;
  has_spare_ = (out.cols() - first) % 2 == 1;
  spare_deviation_ = deviation;

  const Index count = out.cols();
  double* const target = out.data();
  std::uint64_t* const words = words_.data();
  const auto place = [&, spare = spare.data()](Index lane, Index j) {
    return j < count ? target + j * width + lane : spare + lane;
  };

  // A wide tile interleaves vectors of lanes, and a narrow one pairs of columns.
  const Index grouped = width / group_lanes * group_lanes;
  for (Index j = first; grouped > 0 && j < count; j += 2) {
    const std::array columns{place(0, j), place(0, j + 1)};
    for (Index lane = 0; lane < grouped; lane += group_lanes) {
      std::array<Bits, 2 * interleaved> bits;
      for (Index k = 0; k < interleaved; ++k) next_bits<2>(words + 4 * (lane + k * batch_size), &bits[2 * k]);
      make_normals(bits, deviation, [&](Index k, Index second, Batch value) {
        value.store_unaligned(columns[second] + lane + k * batch_size);
      });
    }
  }
  for (Index lane = grouped; lane < width; lane += batch_size) {
    Index j = first;
    for (; j + 2 * interleaved <= count; j += 2 * interleaved) {
      std::array<Bits, 2 * interleaved> bits;
      next_bits<2 * interleaved>(words + 4 * lane, bits.data());
      make_normals(bits, deviation, [&](Index k, Index second, Batch value) {
        value.store_unaligned(target + (j + 2 * k + second) * width + lane);
      });
    }
    if (j == count) continue;
    std::array<Bits, 2 * interleaved> bits;
    for (Index k = 0; k < interleaved; ++k) {
      bits[2 * k] = bits[2 * k + 1] = Bits(0);
      if (j + 2 * k < count) next_bits<2>(words + 4 * lane, &bits[2 * k]);
    }
    make_normals(bits, deviation, [&](Index k, Index second, Batch value) {
      if (j + 2 * k < count) value.store_unaligned(place(lane, j + 2 * k + second));
    });
  }
}

void RandomStreams::uniforms(TileOut out) {
  Scratch bits(std::ssize(spare_), out.cols());
  const auto draw = [&]<int Count>(Index lane, Index first) {
    std::array<Bits, Count> drawn;
    next_bits<Count>(words_.data() + 4 * lane, drawn.data());
    for (Index k = 0; k < Count; ++k) (one_to_two(drawn[k]) - 1.0).store_unaligned(&bits(lane, first + k));
  };
  for (Index lane = 0; lane < bits.rows(); lane += batch_size) {
    Index j = 0;
    for (; j + 8 <= bits.cols(); j += 8) draw.operator()<8>(lane, j);
    for (; j < bits.cols(); ++j) draw.operator()<1>(lane, j);
  }
  if (out.rows() == 1) {
    out.row(0) = bits.row(0);
  } else {
    out = bits.topRows(out.rows());
  }
}

}  // namespace mirrorflow
