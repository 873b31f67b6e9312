#pragma once

#include <mirrorflow/sde/model/formula_sde.hpp>

namespace mirrorflow {

/// An integrator's rule, whose one state is the whole vector, with the SDE's own states and formulas in place
/// of its calls. Nothing if that needs a derivative that is not known, or would be too large.
std::optional<Rule> with_equation_inlined(const Rule& rule, const SdeFormulas& sde, NoiseKind noise);

}  // namespace mirrorflow
