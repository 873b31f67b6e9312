#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <cstdint>
#include <vector>

namespace mirrorflow {

/// What a stream is for. Streams with different purposes are independent. The numbers decide what a seed
/// gives.
enum class Purpose : std::uint8_t {
  increments = 0,
  bridge = 1,
  batch_rows = 3,
  synthetic_data = 4,
  probing = 5
};

inline constexpr std::uint64_t golden_gamma = 0x9e3779b97f4a7c15;

/// SplitMix64's output function: a bijection in which every input bit moves every output bit.
constexpr std::uint64_t scramble(std::uint64_t z) {
  z += golden_gamma;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// A xoshiro256+ generator (Blackman and Vigna) for each lane; its weak lowest bits are never used. A lane's
/// numbers depend only on the seed, its path's number, the purpose and the level: not on the tile, and not on
/// how the draws are grouped.
class RandomStreams {
 public:
  RandomStreams() = default;
  RandomStreams(std::uint64_t seed, Index first_path, Index width, Purpose purpose, int level = 0);

  /// Fills each lane with its next independent normals, of mean zero and a positive deviation.
  void normals(TileOut out, double deviation = 1);

  /// Fills each lane with its next uniform numbers in [0, 1).
  void uniforms(TileOut out);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(words_, spare_, spare_deviation_, has_spare_);
  }

 private:
  void fill_whole_vectors(TileOut out, double deviation);
  std::vector<std::uint64_t, Eigen::aligned_allocator<std::uint64_t>>
      words_;  // four vectors of state for each vector of lanes
  std::vector<double, Eigen::aligned_allocator<double>> spare_;  // Box-Muller makes normals in pairs
  double spare_deviation_ = 1;
  bool has_spare_ = false;
};

}  // namespace mirrorflow
