// A method at a state that its run did not bring it to.
#pragma once

#include <mirrorflow/sde/observer.hpp>

namespace mirrorflow {

/// A value for each block of a method's layout. One that is empty stays as the method starts it.
using Blocks = std::vector<Tile>;

/// Whether the two functions below work for this method.
bool can_be_placed(const Method& method, double t0);

MethodState placed(const Method& method, double t0, Index width, const Blocks& blocks);

/// How each block starts, as a formula in x0 and t. Empty if the method does not say.
std::vector<Expression> start_formulas(const Method& method);

/// Where a run begins in place of x0 and step 0.
struct Beginning {
  double step = 0;
  std::vector<Vector> blocks{};  ///< in the working basis; one that is empty starts as usual
  Vector noise{};                ///< if not empty, that of the first step on every path
};

/// The method with its observers, which begins so. Its steps are numbered on from there.
std::shared_ptr<const Method> watch_from(const Beginning& beginning, int level,
                                         std::shared_ptr<const Method> method, Observers observers);

}  // namespace mirrorflow
