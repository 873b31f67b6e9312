#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

namespace mirrorflow {

/// The counted work of evaluating formulas on a tile: roughly nanoseconds, but the same on any machine.
struct FormulaWork {
  double fixed = 0;
  double a_lane = 0;
  Index calls = 0;  ///< of tile functions, whose work only the caller knows

  void add(std::span<const Expression> formulas);
  double on(Index lanes) const { return fixed + a_lane * static_cast<double>(lanes); }
};

}  // namespace mirrorflow
