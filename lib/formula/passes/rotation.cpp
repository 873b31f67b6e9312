#include <mirrorflow/lib/formula/passes/rotation.hpp>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace mirrorflow {
namespace {

/// How a part behaves when all vectors are turned.
enum class Turning : std::uint8_t { unchanged, turned, product_of_turned, neither };

Turning turning_of(const Expression& part, std::unordered_map<const Node*, Turning>& known) {
  using enum Turning;
  if (const auto found = known.find(&*part); found != known.end()) return found->second;
  std::vector<Turning> in;
  for (const Expression& argument : part->arguments) in.push_back(turning_of(argument, known));
  const Turning natural = part->components > 0 ? turned : unchanged;
  const auto count = [&](Turning wanted) { return static_cast<std::size_t>(std::ranges::count(in, wanted)); };
  Turning result = neither;
  if (part->op == Op::call) {
    const auto vectors = std::ranges::count_if(
        part->arguments, [](const Expression& argument) { return argument->components > 0; });
    if (!part.is(Oracle::typed_vector) && std::cmp_equal(count(turned), vectors) && count(neither) == 0)
      result = natural;
  } else if (in.empty() || part.is(0)) {
    result = natural;
  } else if (part->op == Op::sum) {
    result = in[0] == product_of_turned ? unchanged : neither;
  } else if (count(unchanged) == in.size()) {
    result = unchanged;  // also a scalar spread over a vector, which may only scale another
  } else if (part->op == Op::multiply && count(turned) == 2) {
    result = product_of_turned;
  } else {
    const bool linear = count(turned) == in.size() &&
                        (part->op == Op::add || part->op == Op::subtract || part->op == Op::negate);
    const bool scaled = count(turned) == 1 && count(unchanged) == 1 &&
                        (part->op == Op::multiply || (part->op == Op::divide && in[0] == turned) ||
                         (part->op == Op::gate && in[1] == turned));
    if (linear || scaled) result = turned;
  }
  return known[&*part] = result;
}

}  // namespace

bool commutes_with_rotation(const Expression& formula) {
  std::unordered_map<const Node*, Turning> known;
  return turning_of(formula, known) == (formula->components > 0 ? Turning::turned : Turning::unchanged);
}

bool rule_commutes_with_rotation(const Rule& rule) {
  return std::ranges::all_of(rule.states, [](const Rule::State& state) {
    return commutes_with_rotation(state.start) && commutes_with_rotation(state.next);
  });
}

}  // namespace mirrorflow
