// A semidefinite program as its solver holds it: scaled, and split into blocks.
#pragma once

#include <mirrorflow/lib/gram/semidefinite.hpp>

namespace mirrorflow::gram {

/// What the conditions say of one block of the Gram matrix. Where they have few products it keeps their
/// vectors, and otherwise their matrices.
struct BlockConditions {
  std::vector<Index> rows;  ///< the conditions that touch the block, increasing
  /// Of a product: its place in `rows`, and the column of `left` that goes with its own column of `right`.
  /// Many share one, such as the gradient that they all start from.
  struct Places {
    Index owner;
    Index left;
  };
  std::vector<Places> products;  ///< empty if the matrices are kept
  Matrix left;                   ///< the distinct left vectors; or the matrices side by side
  Matrix right;

  /// Each matrix A as basis' A basis.
  BlockConditions in_basis(const Matrix& basis) const;
  /// Adds to each condition's entry its product with a symmetric matrix.
  void add_values(const Matrix& symmetric, Vector& values) const;
  Matrix weighted_sum(const Vector& weights) const;
  /// The inner products of the matrices, in the lower triangle.
  Matrix inner_products() const;
};

struct Cones {
  struct Block {
    std::vector<Index> symbols;
    Matrix objective;
    BlockConditions conditions;
  };
  /// A block of one symbol, or the slack of an inequality.
  struct Scalar {
    Index symbol = -1;
    double objective = 0;
    std::vector<std::pair<Index, double>> conditions{};
  };

  explicit Cones(const SemidefiniteProgram& program);

  std::vector<Block> blocks;
  std::vector<Scalar> scalars;
  Vector bounds;
  Vector row_sizes;  ///< what each condition was divided by
  double objective_size = 1;
};

}  // namespace mirrorflow::gram
