#include <mirrorflow/lib/formula/passes/work.hpp>

namespace mirrorflow {

void FormulaWork::add(std::span<const Expression> formulas) {
  has_part(formulas, [this](const Node& part) {
    if (part.arguments.empty()) return false;
    const bool elementary = part.op == Op::power || (part.op > Op::sqrt && part.op < Op::sum);
    calls += part.op == Op::call ? 1 : 0;
    fixed += elementary ? 20 : 4;
    if (!part.uniform)
      a_lane += static_cast<double>(std::max<Index>(part.components, 1)) * (elementary ? 1 : 0.1);
    return false;
  });
}

}  // namespace mirrorflow
