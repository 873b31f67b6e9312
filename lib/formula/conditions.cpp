#include <mirrorflow/lib/formula/conditions.hpp>
#include <mirrorflow/lib/formula/program.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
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
  return a.is(0) || b.is(1) ? b : Expression::apply(Op::max, a, b);
}

}  // namespace

Expression truth_of(const Expression& value) { return is_truth(value) ? value : differs(value, 0); }

Expression choice(const Expression& condition, const Expression& then, const Expression& otherwise) {
  const Expression holds = truth_of(condition);
  return Expression::apply(Op::gate, holds, then) + Expression::apply(Op::gate, 1 - holds, otherwise);
}

bool has_condition(const Expression& formula) {
  return has_part(formula, [](const Node& part) { return part.op == Op::below; });
}

Expression needed_calls(std::span<const Expression> values,
                        const std::function<bool(const TileFunction&)>& counted) {
  std::unordered_map<const Node*, Expression> need;
  std::vector<const Node*> parts;
  for (const Expression& value : values) list_parts(value, need, parts);
  for (const Expression& value : values) need[&*value] = 1;
  Expression total = 0;
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    const Node& node = **part;
    Expression needed = need[&node];
    if (node.op == Op::call && counted(*node.function)) total = total + needed;
    for (const Expression& argument : node.arguments) {
      need[&*argument] = either(need[&*argument], needed);
      // From here on it is the gate's second argument.
      if (node.op == Op::gate)
        needed = Expression::apply(Op::gate, needed, is_below(0, Expression::apply(Op::sum, argument)));
    }
  }
  return total;
}

std::vector<Switch> switches_in_time(std::span<const Expression> formulas, double start, double end) {
  constexpr int looks = 4096;
  std::vector<Switch> found;
  has_part(formulas, [&](const Node& part) {
    if (part.op != Op::below || !part.uniform) return false;
    const Program comparison({is_below(part.arguments[0], part.arguments[1])});
    const auto holds = [&](double t) { return comparison({t, 0}) == 1; };
    for (int k = 0; k < looks; ++k) {
      Switch span{std::lerp(start, end, 1.0 * k / looks), std::lerp(start, end, (k + 1.0) / looks)};
      const bool at_first = holds(span.before);
      if (holds(span.after) == at_first) continue;
      while (std::nextafter(span.before, infinity) < span.after) {
        const double middle = std::midpoint(span.before, span.after);
        (holds(middle) == at_first ? span.before : span.after) = middle;
      }
      found.push_back(span);
    }
    return false;
  });
  std::ranges::sort(found, {}, &Switch::before);
  return found;
}

}  // namespace mirrorflow
