// Many steps at once. A method that offers this gives the same bytes either way, so a run is free to choose.
#pragma once

#include <mirrorflow/sde/method.hpp>
#include <mirrorflow/sde/time_grid.hpp>

namespace mirrorflow {

/// Every rule's first uniform inputs are t, k and dt.
inline constexpr Index usual_step_numbers = 3;

/// Substeps in a row, all of one size.
struct StepBlock {
  const TimeGrid& grid;
  int level;
  Index first;  ///< how many came before
  Index count;
  Increment noise;  ///< the columns of one substep after those of another

  /// The usual number `index` of each.
  template <class Column>
  void write_number(Index index, Column&& out) const {
    if (index == 2) return void(out.setConstant(noise.duration));
    for (Index k = 0; k < out.size(); ++k)
      out[k] = index == 0 ? grid.time(first + k, level) : static_cast<double>(first + k + 1);
  }

  /// Without its noise.
  Step step(Index k) const {
    return {grid.time(first + k, level),
            grid.time(first + k + 1, level),
            first + k + 1,
            {noise.duration, noise.area}};
  }
};

/// One stretch of steps on one tile.
class Stride {
 public:
  virtual ~Stride() = default;
  /// The most that a block may have.
  virtual Index block_steps() const = 0;
  virtual void take(const StepBlock& block) = 0;
  /// False if something happened that single steps must find and report; the state is then spoiled. Otherwise
  /// one single step must follow, which brings what only observers read up to date.
  virtual bool finish() = 0;
};

class Strider {
 public:
  virtual ~Strider() = default;
  /// Says that single steps on tiles of this width would take about so long, in seconds of all threads.
  virtual void announce(Index /*width*/, double /*seconds*/) const {}
  /// A stride should last as long as this many single steps, or its beginning and its end will cost much.
  virtual double shortest_slice() const { return 0; }
  /// Null if it is not ready. The state must outlive the result.
  virtual std::unique_ptr<Stride> begin(MethodState& state) const = 0;
};

/// Whether a live lane of `values` is not finite, and its path has not been noted as failed.
bool has_new_failure(TileIn values, const MethodState& state);

}  // namespace mirrorflow
