#pragma once

#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/sde/method.hpp>

namespace mirrorflow {

/// How the two sides of an inequality stand, in each lane.
struct Margins {
  Lanes excess;    ///< positive where it fails; NaN where nothing is claimed
  Lanes rounding;  ///< the most that rounding may have added to that
  Lanes size;      ///< of its terms
};

/// What a claim says of one step from any state, and not only from those of a run.
class Inequality {
 public:
  virtual ~Inequality() = default;

  /// It may take the step. Unless `with_rounding`, it may leave that zero.
  virtual Margins test(const Step& step, MethodState& state, bool with_rounding) const = 0;
};

/// Writes the values of formulas in t, k and the blocks of a state, side by side.
inline void evaluate_on(const Program& program, double t, Index k, const MethodState& state, TileOut out) {
  Program::Frame frame(out.rows());
  for (int tile = 0; tile < std::min<Index>(std::ssize(state.tiles), Program::max_tiles); ++tile)
    frame.reading(tile, state.tiles[tile].data());
  program.run(std::array{t, static_cast<double>(k)}, frame, out);
}

inline Tile evaluated(const Program& program, double t, Index k, const MethodState& state) {
  Tile out(state.tiles[0].rows(), program.output_columns());
  evaluate_on(program, t, k, state, out);
  return out;
}

}  // namespace mirrorflow
