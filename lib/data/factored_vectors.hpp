#pragma once

#include <mirrorflow/lib/tile.hpp>

namespace mirrorflow {

class LinearModel;

/// A few long vectors for each path, as V = basis Z with one small matrix for all paths. Mixing the vectors
/// then changes only the basis, and adding a sparse row changes only its entries of Z.
struct FactoredVectors {
  static constexpr Index most = 4;

  Matrix basis;
  Matrix entries;  ///< a column for each path: component 1 of each vector of Z, then component 2, and so on

  /// Takes a step of a LinearStep for each column of `coefficients`, which it overwrites, on the first `live`
  /// paths. `draws` has the uniform numbers that pick the rows: those of one step after those of another.
  void advance(const LinearModel& model, TileOut coefficients, TileIn draws, Index live);
  /// Writes a weighted sum of the vectors of those paths.
  void write(const Vector& weights, Index live, TileOut out) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(basis, entries);
  }
};

}  // namespace mirrorflow
