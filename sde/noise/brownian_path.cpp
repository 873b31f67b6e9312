#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/sde/noise/brownian_path.hpp>

#include <bit>
#include <cmath>

namespace mirrorflow {

BrownianPath::BrownianPath(std::uint64_t seed, Index first_path, Index width, Index drivers, int level)
    : second_halves_(level, Tile::Zero(width, drivers)), current_(Tile::Zero(width, drivers)) {
  for (int k = 0; k <= level; ++k) streams_.emplace_back(seed, first_path, width, Purpose::increments, k);
}

TileIn BrownianPath::next(double step_length, const Matrix* given) {
  const auto finest = static_cast<int>(second_halves_.size());
  const std::uint64_t part = parts_done_++;
  int level = std::max(0, finest - std::countr_zero(part));
  if (level > 0) {
    current_.swap(second_halves_[level - 1]);
  } else if (given != nullptr) {
    current_.rowwise() = given->row(static_cast<Index>(part >> finest)).array();
  } else {
    streams_[0].normals(current_, std::sqrt(step_length));
  }
  for (; level < finest; ++level) {
    // The midpoint of a bridge over a time h has variance h/4.
    Tile& second = second_halves_[level];
    streams_[level + 1].normals(second,
                                std::sqrt(step_length / static_cast<double>(std::uint64_t{4} << level)));
    second = 0.5 * current_ - second;
    current_ -= second;
  }
  return current_;
}

}  // namespace mirrorflow
