#pragma once

#include <mirrorflow/lib/formula/passes/loop_plan.hpp>

namespace mirrorflow {

/// What generated code may ask of the program that loaded it.
struct LoopHost {
  const void* const* addresses;
  /// Evaluates the call that is value `id` of the plan's graph.
  void (*call)(const LoopHost* host, long id, const double* const* arguments, double* out);
  const LoopPlan* plan;
};

/// `numbers` completes the table's row for each of `count` steps, and advances the uniform states.
using NumbersFunction = void(const LoopHost* host, const double* constants, double* table, double* shared,
                             long count);
/// `steps` then takes them. It gets the work space twice, so that a compiler can tell scalars from vectors.
/// Where paths take turns, there are `paths` work spaces in a row, and their noise is `noise_size` apart.
using StepsFunction = void(const LoopHost* host, const double* constants, const double* table,
                           double* scalars, double* vectors, const double* noise, const double* more_noise,
                           long count, long paths, long noise_size, double* record, long record_width);

/// The noise must have room for this many steps after the last, whose rows are fetched ahead.
inline constexpr Index steps_ahead = 4;

/// C++ that defines those two functions, and `multiply_add` to show how it was compiled. It has only sizes
/// and generated names: nothing that a user typed, and no constant. It needs -ffp-contract=off.
std::string loop_source(const LoopPlan& plan, Index register_lanes);

}  // namespace mirrorflow
