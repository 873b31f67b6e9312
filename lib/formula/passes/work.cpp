#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/formula/passes/work.hpp>

namespace mirrorflow {

void FormulaWork::add(std::span<const Expression> formulas) {
  has_part(formulas, [this](const Node& part) {
    if (part.arguments.empty()) return false;
    const bool elementary = is_element_wise(part.op) && operation(part.op).is_transcendental;
    calls += part.op == Op::call ? 1 : 0;
    fixed += elementary ? 20 : 4;
    if (!part.uniform) a_lane += static_cast<double>(part.columns()) * (elementary ? 1 : 0.1);
    return false;
  });
}

}  // namespace mirrorflow
