#include <mirrorflow/lib/formula/backends/program.hpp>

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>

namespace mirrorflow {

class ProgramCompiler {
  using Place = Program::Place;

 public:
  explicit ProgramCompiler(Program& program) : program_(program) {}

  void add_output(const Expression& formula, Place target) {
    const std::size_t id = number(formula);
    ++values_[id].readers;
    outputs_.push_back({id, target});
  }

  void compile() {
    const std::size_t one = number(one_);
    for (Value& value : values_) {
      fuse_products(value, one);
      fuse_factor(value, one);
    }
    find_branches();
    for (Value& value : values_) {
      if (value.node->uniform) emit_number(value);
      if (!value.node->uniform && value.node->op == Op::variable)
        value.place = {value.node->variable.tile, value.node->variable.index, columns(value)};
    }
    // A target that is copied from another target must be read before that one is written.
    for (Output& output : outputs_) {
      if (Value& value = values_[output.value];
          value.node->op == Op::variable && !value.node->uniform && output.target.bank != Program::output) {
        output.source = take_register(columns(value));
        copy(value.place, *output.source);
        --value.readers;
      }
    }
    for (std::size_t id = 0; id < values_.size(); ++id) {
      if (const Value& value = values_[id];
          !value.node->uniform && value.node->op != Op::variable && !value.fused)
        emit_tile(id);
    }
    for (const Output& output : outputs_) {
      if (!output.written) copy(output.source.value_or(values_[output.value].place), output.target);
    }
    if (branches_.size() == 1) return;
    for (const Branch& branch : branches_)
      program_.branches_.push_back({branch.parent, values_[branch.condition].place});
  }

 private:
  struct Value {
    const Node* node;
    std::vector<std::size_t> arguments;
    Place place{};
    int readers = 0;
    bool fused = false;                            // into the combination that reads it
    std::optional<std::array<double, 2>> signs{};  // if it is a combination
    std::optional<std::size_t> branch{};           // the innermost that holds all its readers
  };

  struct Branch {
    std::size_t parent = 0;
    std::size_t condition = 0;

    bool operator==(const Branch&) const = default;
  };

  struct Output {
    std::size_t value;
    Place target;
    std::optional<Place> source{};
    bool written = false;
  };

  using Key = std::tuple<Op, std::uint64_t, int, Index, Index, const TileFunction*, std::vector<std::size_t>>;

  static Index columns(const Value& value) { return std::max<Index>(value.node->components, 1); }

  /// Gives equal parts one number, and a part a higher number than its arguments.
  std::size_t number(const Expression& formula) {
    const Node& node = *formula;
    if (const auto found = by_node_.find(&node); found != by_node_.end()) return found->second;
    std::vector<std::size_t> arguments;
    arguments.reserve(node.arguments.size());
    for (const Expression& argument : node.arguments) arguments.push_back(number(argument));
    if (node.op == Op::add || node.op == Op::multiply) std::ranges::sort(arguments);
    const Key key{node.op,
                  std::bit_cast<std::uint64_t>(node.value),
                  node.variable.tile,
                  node.variable.index,
                  node.components,
                  node.function.get(),
                  arguments};
    const auto [entry, fresh] = by_key_.emplace(key, values_.size());
    if (fresh) {
      for (const std::size_t argument : arguments) ++values_[argument].readers;
      if (node.op == Op::variable && !node.uniform)
        inputs_[{node.variable.tile, node.variable.index}] = values_.size();
      values_.push_back({&node, arguments});
    }
    return by_node_[&node] = entry->second;
  }

  bool is_uniform(std::size_t id) const { return values_[id].node->uniform; }

  /// Turns alpha a + beta b, or a c + beta b, into one step, where nothing else reads the products.
  void fuse_products(Value& sum, std::size_t one) {
    const Op op = sum.node->op;
    if ((op != Op::add && op != Op::subtract) || is_uniform(sum.arguments[0]) || is_uniform(sum.arguments[1]))
      return;
    sum.arguments.insert(sum.arguments.end(), {one, one, one});
    sum.signs = {1, op == Op::add ? 1.0 : -1.0};
    for (std::size_t side = 0; side < 2; ++side) {
      Value& product = values_[sum.arguments[side]];
      if (product.node->op != Op::multiply || product.readers != 1 || product.signs) continue;
      const std::size_t factor = is_uniform(product.arguments[0]) ? 0 : 1;
      const bool scales = is_uniform(product.arguments[factor]);
      if (!scales && sum.arguments.size() > Program::combination_operands) continue;
      product.fused = true;
      sum.arguments[side] = product.arguments[1 - factor];
      if (scales) {
        sum.arguments[side + 2] = product.arguments[factor];
        continue;
      }
      sum.arguments.push_back(product.arguments[factor]);
      if (side == 0) continue;
      std::swap(sum.arguments[0], sum.arguments[1]);
      std::swap(sum.arguments[2], sum.arguments[3]);
      sum.signs = {(*sum.signs)[1], 1};
    }
  }

  /// Makes a uniform factor before a combination a part of it.
  void fuse_factor(Value& product, std::size_t one) {
    if (product.node->op != Op::multiply || product.node->uniform) return;
    const std::size_t side = is_uniform(product.arguments[0]) ? 1 : 0;
    const std::size_t factor = product.arguments[1 - side];
    Value& sum = values_[product.arguments[side]];
    if (!is_uniform(factor) || !sum.signs || sum.readers != 1 || sum.arguments[4] != one) return;
    sum.fused = true;
    product.signs = sum.signs;
    product.arguments = sum.arguments;
    product.arguments[4] = factor;
  }

  /// A gate's condition has a lower number than what only its branch needs, so it is computed first.
  void find_branches() {
    for (const Output& output : outputs_) values_[output.value].branch = 0;
    for (auto value = values_.rbegin(); value != values_.rend(); ++value) {
      if (!value->branch || value->node->uniform) continue;
      std::size_t branch = value->branch.value();
      for (const std::size_t argument : value->arguments) {
        std::optional<std::size_t>& own = values_[argument].branch;
        own = enclosing(own.value_or(branch), branch);
        if (value->node->op == Op::gate && argument == value->arguments[0])
          branch = number_of({branch, argument});
      }
    }
  }

  std::size_t number_of(Branch branch) {
    const auto found = std::find(branches_.begin() + 1, branches_.end(), branch);
    if (found != branches_.end()) return found - branches_.begin();
    branches_.push_back(branch);
    return branches_.size() - 1;
  }

  /// A branch has a higher number than its parent.
  std::size_t enclosing(std::size_t first, std::size_t second) const {
    while (first != second) {
      std::size_t& inner = first > second ? first : second;
      inner = branches_[inner].parent;
    }
    return first;
  }

  /// Joins a step to the last, if it does the same to the next columns of the output.
  bool extends_last(const Program::TileStep& step) {
    if (program_.tile_steps_.empty() || step.kernel == nullptr || step.target.bank != Program::output)
      return false;
    Program::TileStep& last = program_.tile_steps_.back();
    const auto follows = [](const Place& before, const Place& after) {
      return before.bank == after.bank &&
             after.column == before.column + (after.bank == Program::numbers ? 0 : before.count);
    };
    const auto reads_next = [&](const Place& before, const Place& after) {
      return follows(before, after) && after.bank != Program::output;
    };
    if (last.kernel != step.kernel || !follows(last.target, step.target) ||
        !std::ranges::equal(last.operands, step.operands, reads_next))
      return false;
    last.target.count += step.target.count;
    for (Place& operand : last.operands)
      operand.count += operand.bank == Program::numbers ? 0 : step.target.count;
    return true;
  }

  void emit_number(Value& value) {
    const Node& node = *value.node;
    const auto slot = static_cast<Index>(program_.constants_.size());
    value.place = {Program::numbers, slot, 1};
    program_.constants_.push_back(node.value);
    if (node.op == Op::variable) {
      program_.number_steps_.push_back({node.op, node.variable.index, 0, slot});
    } else if (node.op != Op::constant) {
      program_.number_steps_.push_back({node.op, values_[value.arguments.front()].place.column,
                                        values_[value.arguments.back()].place.column, slot});
    }
  }

  void emit_tile(std::size_t id) {
    Value& value = values_[id];
    const Node& node = *value.node;
    Program::TileStep step{node.op, nullptr, node.function, {}, {}, value.signs, value.branch.value_or(0)};
    for (const std::size_t argument : value.arguments) step.operands.push_back(values_[argument].place);
    // An element-wise step may overwrite its own operand, which keeps the cache warm.
    const bool element_wise = node.op != Op::call && node.op != Op::sum && node.op != Op::spread;
    if (element_wise) release_arguments(value);
    if (element_wise && !value.signs) {
      step.kernel = element_kernel(node.op, step.operands.front().bank == Program::numbers,
                                   step.operands.back().bank == Program::numbers);
    }
    step.target = value.place = place_for(id);
    if (!element_wise) release_arguments(value);
    if (!extends_last(step)) program_.tile_steps_.push_back(std::move(step));
  }

  /// Straight into an output if nothing still needs what is there; else a register.
  Place place_for(std::size_t id) {
    for (Output& output : outputs_) {
      if (output.value != id) continue;
      const auto old = inputs_.find({output.target.bank, output.target.column});
      if (old != inputs_.end() && values_[old->second].readers > 0) continue;
      output.written = true;
      return output.target;
    }
    return take_register(columns(values_[id]));
  }

  void release_arguments(const Value& value) {
    for (const std::size_t id : value.arguments) {
      Value& argument = values_[id];
      if (--argument.readers == 0 && argument.place.bank == Program::registers)
        free_[argument.place.count].push_back(argument.place);
    }
  }

  Place take_register(Index count) {
    std::vector<Place>& free = free_[count];
    if (free.empty()) {
      free.push_back({Program::registers, program_.register_columns_, count});
      program_.register_columns_ += count;
    }
    const Place place = free.back();
    free.pop_back();
    return place;
  }

  void copy(Place source, Place target) {
    program_.tile_steps_.push_back({Op::spread, nullptr, nullptr, {source}, target});
  }

  Program& program_;
  const Expression one_ = 1;
  std::vector<Value> values_;
  std::vector<Output> outputs_;
  std::vector<Branch> branches_{1};
  std::unordered_map<const Node*, std::size_t> by_node_;
  std::map<Key, std::size_t> by_key_;
  std::map<std::pair<int, Index>, std::size_t> inputs_;
  std::map<Index, std::vector<Place>> free_;
};

Program::Program(const std::vector<Expression>& outputs) {
  ProgramCompiler compiler(*this);
  for (const Expression& formula : outputs) {
    const Index count = std::max<Index>(formula->components, 1);
    compiler.add_output(formula, {output, output_columns_, count});
    output_columns_ += count;
  }
  compiler.compile();
}

Program::Program(const std::vector<Expression>& targets, const std::vector<Expression>& values) {
  ProgramCompiler compiler(*this);
  std::vector<Expression> shaped;
  for (std::size_t k = 0; k < targets.size(); ++k) {
    const Node& target = *targets[k];
    if (&*values[k] == &target) continue;
    shaped.push_back(values[k].spread_to(target.components));
    compiler.add_output(shaped.back(),
                        {target.variable.tile, target.variable.index, std::max<Index>(target.components, 1)});
  }
  compiler.compile();
}

}  // namespace mirrorflow
