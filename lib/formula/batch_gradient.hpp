#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

namespace mirrorflow {

class LinearModel;

/// A TileFunction::definition of the mean gradient of a few drawn rows, whose first two arguments are the
/// point and the draws. It is empty where the model's own loop is better: for sparse rows or a large batch.
decltype(TileFunction::definition) batch_gradient_definition(const LinearModel& model, Index batch);

}  // namespace mirrorflow
