#pragma once

#include <Eigen/Core>

#include <cstdint>
#include <limits>

namespace mirrorflow {

using Index = Eigen::Index;
using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();
inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The unit of work: a row (lane) for each path, a column for each component.
using Tile = Eigen::ArrayXXd;

inline constexpr Index max_tile_width = 256;

/// One number for each path of a tile. It lives on the stack.
using Lanes = Eigen::Array<double, Eigen::Dynamic, 1, Eigen::ColMajor, max_tile_width, 1>;

/// A writable view of adjacent columns. Unlike Eigen::Ref it has no stride, so expressions run as one flat
/// loop.
class TileOut : public Eigen::Map<Tile> {
 public:
  using Map::Map;
  using Map::operator=;
  TileOut(Tile& tile) : Map(tile.data(), tile.rows(), tile.cols()) {}
  TileOut(Lanes& lanes) : Map(lanes.data(), lanes.size(), 1) {}

  TileOut columns(Index first, Index count) { return {data() + first * rows(), rows(), count}; }
};

/// A read-only view of adjacent columns.
class TileIn : public Eigen::Map<const Tile> {
 public:
  using Map::Map;
  TileIn(const Tile& tile) : Map(tile.data(), tile.rows(), tile.cols()) {}
  TileIn(const TileOut& tile) : Map(tile.data(), tile.rows(), tile.cols()) {}
  TileIn(const Lanes& lanes) : Map(lanes.data(), lanes.size(), 1) {}

  TileIn columns(Index first, Index count) const { return {data() + first * rows(), rows(), count}; }
};

/// One point as a tile of width one.
inline TileIn as_tile(const Vector& point) { return {point.data(), 1, point.size()}; }
inline TileOut into(Vector& point) { return {point.data(), 1, point.size()}; }

/// The same point in every lane.
Tile repeated(const Vector& point, Index width);

/// A temporary tile from a per-thread stack. Hot loops allocate nothing, and shared objects stay immutable.
/// Only for local variables: they must end in the reverse order of their making.
class Scratch : public TileOut {
 public:
  Scratch(Index width, Index components);
  /// These take the shape of another tile, and not its values.
  explicit Scratch(TileIn shape) : Scratch(shape.rows(), shape.cols()) {}
  explicit Scratch(const Scratch& shape) : Scratch(shape.rows(), shape.cols()) {}
  ~Scratch();

  using TileOut::operator=;
  Scratch& operator=(const Scratch& other) {
    TileOut::operator=(other);
    return *this;
  }
};

}  // namespace mirrorflow
