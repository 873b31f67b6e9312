#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/formula/passes/loop_plan.hpp>

#include <algorithm>
#include <map>
#include <ranges>

namespace mirrorflow {
namespace {

/// Where each path draws its own rows, registers across paths would have to gather them entry by entry.
bool is_best_path_by_path(const Rule& rule) {
  constexpr Index shortest_vector = 3;
  const std::vector<Expression> nexts = rule.nexts();
  const auto draws_rows = [](const Node& part) {
    return part.op == Op::call && part.components >= shortest_vector &&
           (part.function->table.rows > 0 ||
            (part.is(Oracle::noisy_gradient) && part.function->keeps_lanes_apart));
  };
  const auto needs_tile = [](const Node& part) {
    return part.op == Op::call && !part.function->keeps_lanes_apart && !part.arguments.empty();
  };
  return has_part(nexts, draws_rows) && !has_part(nexts, needs_tile);
}

class LoopPlanner {
  using Home = LoopPlan::Home;
  using enum LoopPlan::Kind;

 public:
  LoopPlanner(LoopPlan& plan, const LoopRule& loop) : plan_(plan), loop_(loop), items_(plan.items) {}

  void plan() {
    find_live_values();
    for (const std::size_t id : live_) items_[id].stage = earliest_stage(id);
    time_writes();
    postpone_vectors();
    time_writes();
    place_writes();
    for (const std::size_t id : live_) place(id);
    for (const Expression& variable : loop_.recorded) {
      plan_.recorded.push_back({variable, home_of_variable(variable).offset});
      plan_.record_columns += variable->columns();
    }
    if (plan_.width == 1)
      std::erase_if(plan_.writes, [this](const auto& write) { return scales_late(write); });
    plan_.work_size = in_cache_lines(plan_.work_size);
  }

 private:
  const Node& node(std::size_t id) const { return *plan_.graph.values[id].node; }
  bool is_recorded(const Expression& variable) const {
    return std::ranges::contains(loop_.recorded, variable);
  }

  /// What must be there before it: its arguments and, for a call, the conditions under which it is made.
  std::vector<std::size_t> needs(std::size_t id) const {
    const FusedGraph& graph = plan_.graph;
    std::vector<std::size_t> found = graph.values[id].arguments;
    if (!plan_.is_call(id)) {
      for (std::size_t& argument : found) argument = plan_.unspread(argument);
      return found;
    }
    for (std::size_t branch = graph.values[id].branch.value_or(0); branch != 0;
         branch = graph.branches[branch].parent)
      found.push_back(graph.branches[branch].condition);
    return found;
  }

  /// A state that no step reads is only for those who look at the result, unless it is in the first tile.
  void find_live_values() {
    std::vector<Rule::State> changing;
    std::vector<Expression> nexts;
    for (const Rule::State& state : loop_.rule.states) {
      if (state.next == state.variable) continue;
      changing.push_back(state);
      nexts.push_back(state.next.spread_to(state.variable->components));
    }
    plan_.graph = FusedGraph(nexts);
    const std::size_t count = plan_.graph.values.size();
    items_.resize(count);
    readers_.resize(count);
    for (std::size_t id = 0; id < count; ++id) {
      if (node(id).op == Op::variable) plan_.variables[&node(id)] = id;
    }
    for (const auto& [state, value] : std::views::zip(changing, plan_.graph.outputs)) {
      const bool is_read = plan_.variables.contains(&*state.variable) || is_recorded(state.variable);
      if (state.variable->variable.tile != 0 && !is_read) continue;
      plan_.writes.push_back({plan_.unspread(value), state.variable});
      items_[plan_.writes.back().value].is_live = true;
    }
    for (std::size_t id = count; id-- > 0;) {
      if (!items_[id].is_live) continue;
      live_.push_back(id);
      for (const std::size_t needed : needs(id)) {
        items_[needed].is_live = true;
        readers_[needed].push_back(id);
      }
    }
    std::ranges::reverse(live_);
  }

  static int next_of_kind(int stage, int kind) {
    stage = std::max(stage, 0);
    return stage + (kind - stage % kinds + kinds) % kinds;
  }
  static int kind_of(const Node& part) {
    return part.components > 0 || part.op == Op::sum ? vectors : scalars;
  }
  int ready(std::size_t id) const { return items_[id].stage + (node(id).op == Op::sum ? 1 : 0); }

  int earliest_stage(std::size_t id) const {
    if (node(id).uniform || node(id).op == Op::variable || plan_.is_row(id)) return LoopPlan::before_all;
    int stage = 0;
    for (const std::size_t needed : needs(id)) stage = std::max(stage, ready(needed));
    return next_of_kind(stage, plan_.is_call(id) ? calls : kind_of(node(id)));
  }

  int last_read(const Expression& variable) const {
    int last = LoopPlan::before_all;
    const auto found = plan_.variables.find(&*variable);
    if (found == plan_.variables.end()) return last;
    for (const std::size_t reader : readers_[found->second]) last = std::max(last, items_[reader].stage);
    if (const auto copied = copied_until_.find(found->second); copied != copied_until_.end())
      last = std::max(last, copied->second);
    return last;
  }

  /// A state is written once nothing needs its old value. That may hold up another, which is copied to it.
  void time_writes() {
    for (bool moved = true; std::exchange(moved, false);) {
      for (LoopPlan::Write& write : plan_.writes) {
        if (write.variable->uniform) continue;
        const int stage =
            next_of_kind(std::max(ready(write.value), last_read(write.variable)), kind_of(*write.variable));
        moved = std::exchange(write.stage, stage) != stage || moved;
        copied_until_[write.value] = std::max(copied_until_[write.value], stage);
      }
    }
  }

  /// A vector that is first read by a later loop is made there, and need not be stored.
  void postpone_vectors() {
    std::map<std::size_t, int> written;
    for (const LoopPlan::Write& write : plan_.writes) {
      int& first = written.emplace(write.value, write.stage).first->second;
      first = std::min(first, write.stage);
    }
    for (const std::size_t id : live_ | std::views::reverse) {
      if (node(id).components == 0 || items_[id].stage % kinds != vectors) continue;
      int first = written.contains(id) ? written[id] : std::numeric_limits<int>::max();
      for (const std::size_t reader : readers_[id]) first = std::min(first, items_[reader].stage);
      if (first % kinds == vectors) items_[id].stage = first;
    }
  }

  static Index in_cache_lines(Index size) { return (size + 7) / 8 * 8; }

  Index reserve(Index components) {
    if (components == 0 && plan_.width == 1) return plan_.work_size++;
    const Index first = in_cache_lines(plan_.work_size);
    plan_.work_size = first + in_cache_lines(std::max<Index>(components, 1) * plan_.width);
    return first;
  }

  Home home_of_variable(const Expression& input) {
    const auto [tile, index] = input->variable;
    if (input->uniform) {
      if (index < plan_.step_numbers) plan_.reads_number[index] = true;
      return {index < plan_.step_numbers ? Home::table : Home::shared, index};
    }
    for (int k = 0; k < 2; ++k) {
      if (tile == loop_.noise_tiles[k])
        return {static_cast<Home::Bank>(Home::noise + k), index * plan_.width};
    }
    const auto [found, is_new] = state_offsets_.emplace(&*input, 0);
    if (is_new) plan_.states.push_back({input, found->second = reserve(input->components)});
    return {Home::work, found->second};
  }

  /// A value that becomes a state as soon as it is made lives there.
  void place_writes() {
    for (LoopPlan::Write& write : plan_.writes) {
      write.home = home_of_variable(write.variable);
      if (write.variable->uniform) continue;
      LoopPlan::Item& item = items_[write.value];
      const bool is_free_for_call = plan_.is_call(write.value) && !node(write.value).arguments.empty() &&
                                    node(write.value).components == write.variable->components &&
                                    last_read(write.variable) < item.stage;
      if (item.home.bank == Home::none && (is_free_for_call || item.stage == write.stage)) {
        item.home = write.home;
        write.stage = item.stage;
      } else if (item.stage != write.stage || node(write.value).uniform) {
        copied_.push_back(write.value);
      }
    }
    std::ranges::sort(copied_);
  }

  void place(std::size_t id) {
    const Node& part = node(id);
    LoopPlan::Item& item = items_[id];
    const auto is_elsewhere = [&](std::size_t reader) {
      return part.uniform ? !node(reader).uniform : items_[reader].stage != item.stage;
    };
    const bool travels =
        std::ranges::any_of(readers_[id], is_elsewhere) || std::ranges::binary_search(copied_, id);
    item.address = std::ssize(plan_.addresses);
    if (part.op == Op::constant || part.op == Op::parameter) {
      item.home = {Home::constants, std::ssize(plan_.constants)};
      plan_.constants.push_back(part.value);
    } else if (part.op == Op::variable) {
      item.home = home_of_variable(plan_.graph.values[id].node);
    } else if (plan_.is_row(id)) {
      item.home = {Home::row};
      item.rows = std::ssize(plan_.constants);
      plan_.constants.push_back(static_cast<double>(part.function->table.rows));
      plan_.addresses.push_back(part.function->table.entries);
    } else if (is_element_wise(part.op) && operation(part.op).code.empty()) {
      const Operation& entry = operation(part.op);
      const Kernel kernel = entry.kernel(part.arguments.front()->uniform, part.arguments.back()->uniform);
      plan_.addresses.push_back(part.uniform ? reinterpret_cast<void*>(entry.value)
                                             : reinterpret_cast<void*>(kernel));
    } else if (part.op == Op::sum && plan_.width > 1) {
      item.partial = reserve(partial_sums);
    }
    if (part.uniform) {
      const bool is_elusive = item.home.bank == Home::none || item.home.bank == Home::shared;
      if (travels && is_elusive) item.home = {Home::table, plan_.table_columns++};
    } else if (item.home.bank == Home::none && (travels || plan_.is_call(id))) {
      item.home = {Home::work, reserve(part.components)};
    }
  }

  /// It can if all that reads the state is a loop, and is over before the vector is made again.
  bool scales_late(const LoopPlan::Write& write) {
    const FusedGraph::Value& product = plan_.graph.values[write.value];
    const auto state = plan_.variables.find(&*write.variable);
    if (product.node->op != Op::multiply || product.signs || product.readers != 1 ||
        state == plan_.variables.end() || is_recorded(write.variable))
      return false;
    const std::size_t vector = product.arguments[0];
    const std::size_t factor = product.arguments[1];
    const auto is_call = [this](std::size_t reader) { return plan_.is_call(reader); };
    if (node(vector).components == 0 || node(factor).components > 0 || node(factor).op == Op::variable ||
        !items_[state->second].is_live || last_read(write.variable) >= items_[vector].stage ||
        items_[vector].stage >= items_[write.value].stage ||
        std::ranges::any_of(readers_[state->second], is_call))
      return false;
    items_[write.value].is_live = false;
    items_[state->second].is_scaled_late = true;
    plan_.late_scalings.push_back({state->second, vector, factor, reserve(0)});
    return true;
  }

  LoopPlan& plan_;
  const LoopRule& loop_;
  std::vector<LoopPlan::Item>& items_;
  std::vector<std::size_t> live_;
  std::vector<std::vector<std::size_t>> readers_;
  std::vector<std::size_t> copied_;  // to a state, in another stage than their own
  std::map<std::size_t, int> copied_until_;
  std::map<const Node*, Index> state_offsets_;
};

}  // namespace

LoopPlan::LoopPlan(const LoopRule& loop, Index tile_width)
    : width(is_best_path_by_path(loop.rule) ? 1 : tile_width),
      splits_tile(width < tile_width),
      drivers(loop.drivers),
      step_numbers(loop.rule.step_numbers),
      table_columns(step_numbers),
      reads_number(step_numbers) {
  LoopPlanner(*this, loop).plan();
  constexpr Index cached_numbers = 512;
  if (splits_tile) group = std::clamp<Index>(cached_numbers / (work_size + 1), 1, 8);
}

bool LoopPlan::is_call(std::size_t id) const {
  const Node& part = *graph.values[id].node;
  if (part.op == Op::call) return !is_row(id);
  return !part.uniform && is_element_wise(part.op) && operation(part.op).code.empty();
}

bool LoopPlan::is_row(std::size_t id) const {
  const Node& part = *graph.values[id].node;
  return width == 1 && part.op == Op::call && part.function->table.rows > 0;
}

std::size_t LoopPlan::unspread(std::size_t id) const {
  const FusedGraph::Value& value = graph.values[id];
  return value.node->op == Op::spread ? value.arguments[0] : id;
}

}  // namespace mirrorflow
