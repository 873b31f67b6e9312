#include <mirrorflow/sde/noise/brownian_path.hpp>

#include <bit>
#include <cmath>

namespace mirrorflow {

BrownianPath::BrownianPath(std::uint64_t seed, Index first_path, Index width, Index drivers, int level,
                           bool with_areas)
    : streams_(seed, first_path, width, Purpose::increments),
      bridge_(seed, first_path, width),
      whole_(Tile::Zero(width, drivers)),
      with_areas_(with_areas) {
  const Tile none(width, 0);
  current_ = {level > 0 ? whole_ : none, level > 0 || with_areas ? whole_ : none};
  // Halving a part takes its areas, so only the last level can do without.
  for (int k = 1; k <= level; ++k)
    second_halves_.push_back({whole_, k < level || with_areas ? whole_ : none});
}

BaseStep BrownianPath::reach_step(double step_length, const Matrix* given) {
  const auto number = static_cast<Index>(parts_done_ >> level());
  if (next_part().position == 0) {
    if (given != nullptr) {
      whole_.rowwise() = given->row(number).array();
    } else {
      streams_.normals(whole_, std::sqrt(step_length));
    }
  }
  return {number, step_length, whole_};
}

TileIn BrownianPath::next(double step_length, const Matrix* given) {
  const BaseStep step = reach_step(step_length, given);
  const StepPart part = next_part();
  ++parts_done_;
  const int reached = part.position == 0 ? 0 : level() - std::countr_zero(part.position);
  if (reached > 0) {
    Part& waiting = second_halves_[reached - 1];
    current_.increments.swap(waiting.increments);
    if (waiting.areas.cols() > 0) current_.areas.swap(waiting.areas);
  } else if (current_.areas.cols() > 0) {
    bridge_.whole_areas(step, current_.areas, current_.spares[0]);
  }
  for (int k = reached; k < level(); ++k) {
    Part& second = second_halves_[k];
    bridge_.halve(step, part.within(k), k == 0 ? whole_ : current_.increments, current_.areas,
                  {current_.increments, TileOut(current_.areas).columns(0, second.areas.cols())},
                  {second.increments, second.areas}, second.spares);
  }
  return level() == 0 ? whole_ : current_.increments;
}

void BrownianPath::next_block(double step_length, const Matrix* given, TileOut increments, TileOut areas) {
  const Index drivers = whole_.cols();
  if (level() == 0 && !with_areas_ && given == nullptr) {
    streams_.normals(increments, std::sqrt(step_length));
    parts_done_ += increments.cols() / drivers;
    return;
  }
  for (Index first = 0; first < increments.cols(); first += drivers) {
    increments.columns(first, drivers) = next(step_length, given);
    if (with_areas_) areas.columns(first, drivers) = current_.areas;
  }
}

TileIn BrownianPath::beginning_of_next(double step_length, double fraction, const Matrix* given) {
  const BaseStep step = reach_step(step_length, given);
  current_.increments.resizeLike(whole_);
  current_.areas.resizeLike(whole_);
  bridge_.find_beginning(step, next_part(), fraction, {current_.increments, current_.areas});
  return current_.increments;
}

}  // namespace mirrorflow
