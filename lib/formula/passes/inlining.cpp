#include <mirrorflow/lib/formula/passes/inlining.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>

namespace mirrorflow {

Rule with_definitions(Rule rule) {
  Rewriter defined([](const Expression& part, const std::vector<Expression>& inner) {
    const bool has_definition = part->op == Op::call && part->function->definition;
    return has_definition ? part->function->definition(inner) : rebuilt(part, inner);
  });
  for (Rule::State& state : rule.states) state.next = defined(state.next);
  return rule;
}

}  // namespace mirrorflow
