#pragma once

namespace mirrorflow {

/// Counted work (see Sde::work) that takes one thread about a second.
inline constexpr double work_of_a_second = 1e9;

/// How far a command may go beyond its plan to decide what that left open. By default, not at all.
struct Leeway {
  bool may_lengthen = false;
  bool may_add_paths = false;
  double work = 10 * work_of_a_second;  ///< for all methods together
};

}  // namespace mirrorflow
