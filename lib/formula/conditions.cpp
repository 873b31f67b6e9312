#include <mirrorflow/lib/formula/conditions.hpp>

#include <unordered_map>

namespace mirrorflow {

namespace {

/// Whether it is sure to be 0 or 1, where it has a value.
bool is_truth(const Expression& value, int depth = 8) {
  if (value->op == Op::below) return true;
  if (depth == 0 || value->arguments.size() != 2) return false;
  return (value->op == Op::gate || (value->op == Op::subtract && value->arguments[0].is(1))) &&
         is_truth(value->arguments[1], depth - 1);
}

/// Appends each part once, after its arguments.
void list_parts(const Expression& part, std::unordered_map<const Node*, Expression>& need,
                std::vector<const Node*>& parts) {
  if (!need.emplace(&*part, 0).second) return;
  for (const Expression& argument : part->arguments) list_parts(argument, need, parts);
  parts.push_back(&*part);
}

Expression either(const Expression& a, const Expression& b) {
  if (a.is(1) || b.is(0)) return a;
  return a.is(0) || b.is(1) ? b : max(a, b);
}

}  // namespace

Expression truth_of(const Expression& value) {
  return is_truth(value.symbolic()) ? value : differs(value, 0);
}

Expression choice(const Expression& condition, const Expression& then, const Expression& otherwise) {
  const Expression holds = truth_of(condition);
  return gated(holds, then) + gated(1 - holds, otherwise);
}

bool has_condition(std::span<const Expression> formulas) {
  return has_part(formulas, [](const Node& part) { return part.op == Op::below; });
}

Expression needed_gradients(std::span<const Expression> values) {
  std::unordered_map<const Node*, Expression> need;
  std::vector<const Node*> parts;
  for (const Expression& value : values) list_parts(value, need, parts);
  for (const Expression& value : values) need[&*value] = 1;
  Expression total = 0;
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    const Node& node = **part;
    Expression needed = need[&node];
    if (node.is(Oracle::gradient) || node.is(Oracle::noisy_gradient) || node.is(Oracle::drift))
      total = total + needed;
    for (const Expression& argument : node.arguments) {
      need[&*argument] = either(need[&*argument], needed);
      // From here on it is the gate's second argument.
      if (node.op == Op::gate) needed = gated(needed, is_below(0, sum(argument)));
    }
  }
  return total;
}

}  // namespace mirrorflow
