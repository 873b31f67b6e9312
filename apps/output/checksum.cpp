#include <mirrorflow/apps/output/checksum.hpp>

#include <fmt/format.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <fstream>

namespace mirrorflow {

namespace {

/// It takes eight bytes at a time. Boost's CRC takes one, and would cost as much as writing the results.
class Sum {
 public:
  /// Only the last piece may have a length that is not a multiple of eight.
  void add(std::string_view bytes) {
    length_ += bytes.size();
    std::uint64_t word = 0;
    for (; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      state_ = mixed(word);
    }
    word = 0;
    if (bytes.copy(reinterpret_cast<char*>(&word), sizeof word) > 0) state_ = mixed(word);
  }

  std::string text() const { return fmt::format("{:016x}", mixed(length_)); }

 private:
  /// One to one in both the state and the word, so a change in a single word always shows.
  std::uint64_t mixed(std::uint64_t word) const {
    return std::rotl((state_ ^ word) * 0x9e3779b97f4a7c15, 29);
  }

  std::uint64_t state_ = 1;
  std::uint64_t length_ = 0;
};

}  // namespace

std::string checksum(std::string_view bytes) {
  Sum sum;
  sum.add(bytes);
  return sum.text();
}

std::string file_checksum(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string piece(1 << 16, '\0');
  Sum sum;
  while (file) {
    file.read(piece.data(), std::ssize(piece));
    sum.add({piece.data(), static_cast<std::size_t>(file.gcount())});
  }
  return file.eof() ? sum.text() : "";
}

}  // namespace mirrorflow
