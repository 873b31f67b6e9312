#pragma once

#include <mirrorflow/lib/formula/rule.hpp>

namespace mirrorflow {

/// Whether turning all its vectors turns the formula's value with them (or leaves a scalar as it is), so that
/// it may run in a rotated problem's basis.
bool commutes_with_rotation(const Expression& formula);
/// The same for all of its starts and updates.
bool rule_commutes_with_rotation(const Rule& rule);

}  // namespace mirrorflow
