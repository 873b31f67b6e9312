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
};

inline void write_step_ends(const StepBlock& block, TileOut ends) {
  for (Index k = 0; k < block.count; ++k) ends(k) = block.grid.time(block.first + k + 1, block.level);
}

/// One stretch of steps on one tile.
class Stride {
 public:
  virtual ~Stride() = default;
  /// The most that a block may have.
  virtual Index block_steps() const = 0;
  virtual void take(const StepBlock& block) = 0;
  /// See Strider::recording(). It has the columns of each step of the last block, one after another.
  virtual TileIn record() const { return {nullptr, 0, 0}; }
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
  /// The number of the first step after these that must be a single one.
  virtual Index next_single_step(Index /*done*/) const { return std::numeric_limits<Index>::max(); }
  /// The same strides with a record of these parts of the state; null if it cannot keep one.
  virtual std::shared_ptr<const Strider> recording(const std::vector<Expression>& /*variables*/) const {
    return nullptr;
  }
  /// Null if it is not ready. The state must outlive the result.
  virtual std::unique_ptr<Stride> begin(MethodState& state) const = 0;
};

/// Whether a live lane of `values` is not finite, and its path has not been noted as failed.
bool has_new_failure(TileIn values, const MethodState& state);

}  // namespace mirrorflow
