// What one core needs for the parts of a step that no scheme can avoid, in nanoseconds, as JSON.

#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/lib/tile/tile_math.hpp>

#include <fmt/format.h>

#include <chrono>

using namespace mirrorflow;

namespace {

template <class Work>
double best_nanoseconds(Work work, double items) {
  constexpr int calls = 20'000;
  double best = infinity;
  for (int round = 0; round < 9; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    best = std::min(
        best, std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
  }
  return best / calls / items;
}

}  // namespace

int main() {
  Tile normals(64, 16);
  Tile powers = normals;
  RandomStreams streams(0, 0, normals.rows(), Purpose::increments);
  const double normal = best_nanoseconds([&] { streams.normals(normals); }, 1024);
  const double exponential = best_nanoseconds([&] { tile_math::exp(normals, powers); }, 1024);

  // Independent chains in registers, which is the most that the multipliers can do.
  constexpr Index chains = 12;
  const double multiply_add = best_nanoseconds(
      [&] {
        std::array<Pack, chains> sums;
        for (Index k = 0; k < chains; ++k) sums[k] = load<Pack>(normals.data() + k * pack_size);
        const auto factor = spread<Pack>(powers(0) / (1 + powers(0)));
        for (int round = 0; round < 512; ++round) {
#pragma GCC unroll 12
          for (Pack& sum : sums) sum = sum * factor + factor;
        }
        for (Index k = 0; k < chains; ++k) store(normals.data() + k * pack_size, sums[k]);
      },
      512.0 * chains * pack_size);
  fmt::print("{{\"normal\": {}, \"exponential\": {}, \"multiply_add\": {}}}\n", normal, exponential,
             multiply_add);
}
