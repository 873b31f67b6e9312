#pragma once

#include <mirrorflow/lib/data/factored_vectors.hpp>
#include <mirrorflow/sde/sde.hpp>

#include <bitset>
#include <map>

namespace mirrorflow {

/// Something that happened to some paths, such as a failure or a broken inequality.
struct Incident {
  Index paths = 0;  ///< how many it happened to
  Index first_path = 0;
  Index step = 0;
  double time = infinity;
  double size = 0;
  Vector state{};  ///< of the first path, where the method gives it

  /// Keeps the earlier of the two, and counts both.
  void merge(const Incident& other);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(paths, first_path, step, time, size, state);
  }
};

using Incidents = std::map<std::string, Incident, std::less<>>;

namespace incident {
inline const std::string failed = "failed";      ///< the state stopped being finite
inline const std::string unsolved = "unsolved";  ///< an implicit solve did not converge
}  // namespace incident

class Integrator;
class Strider;

/// What an integrator may carry from one step to the next.
struct IntegratorMemory {
  double drift_calls = 0;
  // Of an error-controlled solver:
  double next_size = 0;
  bool stiff = false;
  double since_race = 0;                ///< attempts since the other rule was last tried
  std::vector<double> largest_drift{};  ///< of each component, so far

  template <class Archive>
  void serialize(Archive& archive) {
    archive(drift_calls, next_size, stiff, since_race, largest_drift);
  }
};

/// All that changes while a method runs on one tile.
struct MethodState {
  Index first_path = 0;
  Index live = 0;               ///< the lanes from here on only pad the tile
  std::vector<Tile> tiles;      ///< a path fails when its lane of the first stops being finite
  std::vector<double> numbers;  ///< the same for all lanes
  FactoredVectors factored;     ///< if not empty, the tiles only show these
  IntegratorMemory solver;
  std::vector<std::vector<Tile>> watched;  ///< what each observer keeps
  double gradient_calls = 0;               ///< of one path
  double largest_residual = 0;             ///< of an implicit solve, relative to the terms of its equation
  Incidents incidents;
  std::map<std::string, std::bitset<max_tile_width>, std::less<>> affected;

  /// The columns that a block's variable stands for.
  TileIn operator[](const Expression& variable) const {
    return TileIn(tiles[variable->variable.tile]).columns(variable->variable.index, variable->columns());
  }

  /// Notes an incident in each lane where `size` is above `threshold`.
  void note(const std::string& kind, Index step, double time, const Lanes& size, const Lanes& threshold,
            TileIn state = {nullptr, 0, 0});

  template <class Archive>
  void serialize(Archive& archive) {
    archive(first_path, live, tiles, numbers, factored, solver, watched, gradient_calls, largest_residual,
            incidents, affected);
  }
};

/// An integrator, a scheme or a baseline, bound to its equation. It is immutable, and shared by all threads.
class Method {
 public:
  virtual ~Method() = default;

  /// The equation whose noise drives it.
  virtual const Sde& sde() const = 0;
  virtual Outputs outputs() const { return sde().outputs(); }

  virtual void start(double t0, Index width, MethodState& state) const = 0;
  virtual void advance(const Step& step, MethodState& state) const = 0;
  virtual void observe(double t, const MethodState& state, TileOut quantities) const = 0;
  virtual void write_state(const MethodState& state, TileOut out) const = 0;
  virtual Tile position(const MethodState& state) const = 0;

  /// Null unless it can take many steps at once.
  virtual const Strider* strider() const { return nullptr; }

  /// The parts of its state that a claim may read.
  virtual StateLayout layout() const { return sde().layout(); }
  /// After start(), and a change to those parts, makes the rest of the state agree. False if it cannot.
  virtual bool restate(MethodState& /*state*/) const { return false; }
  /// Its step as a graph; null if that is code.
  virtual const Rule* rule() const { return nullptr; }
  /// Null unless it is an integrator of its SDE.
  virtual const Integrator* integrator() const { return nullptr; }
  /// Whether it is known to treat all directions alike, and so may run on a rotated problem.
  virtual bool allows_rotation() const { return false; }
  /// Of a continuous one: the formulas at whose conditions on t its steps must stop.
  virtual std::vector<Expression> formulas_in_time() const;
  /// Without its observers.
  virtual const Method& unwatched() const { return *this; }

  /// Whether it approximates a process in continuous time, and so has values between steps.
  virtual bool is_continuous() const { return false; }
  virtual bool uses_area() const { return false; }
  /// How many numbers a step needs for each path, beyond a few copies of the state.
  virtual double extra_memory() const { return 0; }
  /// Whether it tends to sde() as its steps shrink, so that a distance from it means something.
  virtual bool follows_sde() const { return true; }
};

}  // namespace mirrorflow
