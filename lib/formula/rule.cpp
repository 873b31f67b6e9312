#include <mirrorflow/lib/formula/rule.hpp>

#include <algorithm>
#include <stdexcept>

namespace mirrorflow {

Expression Rule::add_state(std::string name, int tile, const Expression& start) {
  states.push_back({std::move(name), Expression::input({tile, columns(tile)}, start->components), start});
  return states.back().variable;
}

Rule::State& Rule::state(const Expression& variable) {
  const auto found = std::ranges::find(states, variable, &State::variable);
  if (found == states.end()) throw std::out_of_range("the rule has no such state");
  return *found;
}

Index Rule::columns(int tile) const {
  Index count = tile == Variable::uniform ? step_numbers : 0;
  for (const State& own : states) count += own.variable->variable.tile == tile ? own.variable->columns() : 0;
  return count;
}

std::vector<Expression> Rule::variables() const {
  std::vector<Expression> all;
  for (const State& own : states) all.push_back(own.variable);
  return all;
}

std::vector<Expression> Rule::nexts() const {
  std::vector<Expression> all;
  for (const State& own : states) all.push_back(own.next);
  return all;
}

StateLayout Rule::layout() const {
  StateLayout blocks;
  for (const State& own : states) {
    if (!own.name.empty() && !own.variable->uniform) blocks.push_back({own.name, own.variable});
  }
  return blocks;
}

}  // namespace mirrorflow
