#pragma once

#include <mirrorflow/lib/formula/rule.hpp>
#include <mirrorflow/sde/model/outputs.hpp>

#include <string>
#include <vector>

namespace mirrorflow {

class MirrorFlow;
class Problem;
struct SdeFormulas;

/// From the most to the least structured. An integrator that accepts one kind accepts those before it.
enum class NoiseKind : std::uint8_t {
  none,
  additive,     ///< the diffusion does not depend on the state
  diagonal,     ///< one Brownian motion, or one for each state with a coefficient that reads only that state
  commutative,  ///< Lévy areas between the Brownian motions have no effect
  general,
  sampled,  ///< mini-batches: there are draws of rows and no Brownian motion
};

struct NoiseStructure {
  NoiseKind kind = NoiseKind::none;
  Index drivers = 0;  ///< the number of Brownian motions, or of rows in a batch
};

/// The noise of one step.
struct Increment {
  double duration = 0;
  TileIn values;  ///< a column for each driver: Brownian increments, or uniform draws that choose rows
  /// The space-time Lévy area, (1/h) of the integral of the Brownian bridge. Only for methods that ask for
  /// it.
  TileIn area{nullptr, 0, 0};
};

struct Step {
  double time = 0;
  double end = 0;
  Index number = 1;  ///< counts from 1
  Increment noise;
  bool is_piece = false;  ///< of a substep that a condition on t cuts; it may have no length

  double size() const { return noise.duration; }
  double middle() const { return time + size() / 2; }
};

/// dX = drift(t, X) dt + diffusion(t, X) dW, in Itô's sense. An SDE needs only the first four functions.
/// No `out` overlaps an input.
class Sde {
 public:
  virtual ~Sde() = default;

  virtual Vector initial_state() const = 0;
  virtual NoiseStructure noise() const = 0;
  virtual void drift(double t, TileIn x, TileOut out) const = 0;
  /// out = diffusion(t, x) times the increment.
  virtual void diffuse(double t, TileIn x, const Increment& increment, TileOut out) const = 0;

  /// The derivatives of drift() and diffuse() along `direction`; by default from finite differences.
  virtual void drift_slope(double t, TileIn x, TileIn direction, TileOut out) const;
  virtual void diffusion_slope(double t, TileIn x, TileIn direction, const Increment& increment,
                               TileOut out) const;

  /// By default there are no state columns, and the quantities are the states x1, x2, ...
  virtual Outputs outputs() const;
  virtual void write_state(TileIn /*x*/, TileOut /*out*/) const {}
  virtual void observe(double /*t*/, TileIn x, TileOut out) const { out = x; }
  /// The part of the state that distances between methods measure.
  virtual Tile position(TileIn x) const { return x; }

  /// The states by name, in input tile 0. By default each is a scalar, called as its quantity is.
  virtual StateLayout layout() const;

  /// What else is known of it; each is null where it does not apply.
  virtual const Problem* problem_if_any() const { return nullptr; }
  virtual const MirrorFlow* as_flow() const { return nullptr; }
  virtual const SdeFormulas* as_formulas() const { return nullptr; }

  /// The formulas behind each of its two terms, if it has any. They read t, and the state as input tile 0.
  virtual std::vector<Expression> drift_formulas() const { return {}; }
  virtual std::vector<Expression> noise_formulas() const { return {}; }

  /// The size at which its gap counts as zero; 0 without one.
  double negligible_size() const;
  virtual Index pilot_paths() const { return 128; }
  /// The counted work of one Euler-Maruyama step on a tile: roughly nanoseconds, but the same on any machine.
  virtual double work(Index lanes) const;

  /// The widest tile that keeps a step's data in the cache.
  virtual Index widest_tile() const { return tile_width_for(initial_state().size()); }
  /// Whether a few paths are better shared among threads than kept together for a matrix product.
  virtual bool likes_narrow_tiles() const { return false; }
  static Index tile_width_for(Index components);
  static Index tile_width_for(const Problem& problem);

  /// Half the sum over the drivers k of the slope of column k along itself: Itô's drift less Stratonovich's.
  void ito_correction(double t, TileIn x, TileOut out) const;
};

}  // namespace mirrorflow
