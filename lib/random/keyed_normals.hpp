#pragma once

#include <mirrorflow/lib/random/random.hpp>

#include <span>

namespace mirrorflow {

/// Normals with random access. Each is a function of the seed, its lane's path, the purpose, a key and its
/// column. Those of different keys are independent. They have the digits of a float, and end at 6.5
/// deviations; in return they take half the time of a stream's, and are the same bytes on every processor.
class KeyedNormals {
 public:
  enum class Key : std::uint64_t {};

  KeyedNormals() = default;
  KeyedNormals(std::uint64_t seed, Index first_path, Index width, Purpose purpose);

  /// The key of any two numbers.
  Key key(std::uint64_t first, std::uint64_t second) const {
    return Key{scramble(scramble(salt_ ^ first) ^ second)};
  }

  /// Normals are made in pairs, so `out` must have an even number of columns.
  void fill(Key key, TileOut out, double deviation) const;
  /// The same with a key for each lane.
  void fill(std::span<const Key> keys, TileOut out, double deviation) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(salt_, low_words_, high_words_);
  }

 private:
  std::uint64_t salt_ = 0;
  // The halves of each lane's hash, padded to whole vectors.
  std::vector<std::uint32_t> low_words_;
  std::vector<std::uint32_t> high_words_;
};

}  // namespace mirrorflow
