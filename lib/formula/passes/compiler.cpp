// Turns a graph into a Program's steps: it fuses combinations, finds branches and hands out registers.
#include <mirrorflow/lib/formula/backends/program.hpp>

#include <algorithm>
#include <map>
#include <optional>
#include <stdexcept>
#include <unordered_map>

namespace mirrorflow {

class ProgramCompiler {
  using Place = Program::Place;
  using Kind = Program::Kind;
  using enum Program::Term;

 public:
  explicit ProgramCompiler(Program& program) : program_(program), one_(number(1)) {}

  void add_output(const Expression& formula, Place target) {
    if (target.bank == Variable::uniform && !formula->uniform)
      throw std::logic_error("a uniform state cannot take a value that differs between paths");
    const std::size_t id = number(formula);
    ++values_[id].readers;
    outputs_.push_back({id, target});
  }

  void compile() {
    for (Value& value : values_) {
      fuse_products(value);
      fuse_addend(value);
      fuse_factor(value);
    }
    find_branches();
    place_inputs_and_numbers();
    for (Output& output : outputs_) start_output(output);
    for (std::size_t id = 0; id < values_.size(); ++id) {
      if (const Value& value = values_[id]; !is_uniform(id) && value.node->op != Op::variable && !value.fused)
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
    Expression node;
    std::vector<std::size_t> arguments;
    Place place{};
    int readers = 0;
    bool fused = false;                            // into the combination that reads it
    std::optional<std::array<double, 3>> signs{};  // if it is a combination
    std::optional<std::size_t> branch{};           // the innermost that holds all its readers
    std::size_t gated_branch = 0;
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

  /// A part has a higher number than its arguments.
  std::size_t number(const Expression& formula) {
    if (const auto found = numbers_.find(&*formula); found != numbers_.end()) return found->second;
    std::vector<std::size_t> arguments;
    for (const Expression& argument : formula->arguments) arguments.push_back(number(argument));
    // A gate's condition comes last but one. A scalar tells as much as its spread, which can then be skipped.
    if (formula->op == Op::gate && formula->arguments[0]->op == Op::spread)
      arguments.insert(arguments.begin() + 1, values_[arguments[0]].arguments[0]);
    for (const std::size_t argument : arguments) ++values_[argument].readers;
    if (formula->op == Op::variable)
      inputs_[{formula->variable.tile, formula->variable.index}] = values_.size();
    values_.push_back({formula, std::move(arguments)});
    return numbers_[&*formula] = values_.size() - 1;
  }

  bool is_uniform(std::size_t id) const { return values_[id].node->uniform; }

  /// Turns alpha a + beta b, or a c + beta b, into one step, where nothing else reads the products.
  void fuse_products(Value& sum) {
    const Op op = sum.node->op;
    std::vector<std::size_t>& in = sum.arguments;
    if ((op != Op::add && op != Op::subtract) || is_uniform(in[0]) || is_uniform(in[1])) return;
    in.resize(terms, one_);
    sum.signs = {1, op == Op::add ? 1.0 : -1.0, 1};
    for (std::size_t side = 0; side < 2; ++side) {
      Value& product = values_[in[side]];
      if (product.node->op != Op::multiply || product.readers != 1 || product.signs) continue;
      const std::size_t factor = is_uniform(product.arguments[0]) ? 0 : 1;
      const bool scales = is_uniform(product.arguments[factor]);
      if (!scales && in[term_c] != one_) continue;
      product.fused = true;
      in[side] = product.arguments[1 - factor];
      in[scales ? alpha + side : std::size_t{term_c}] = product.arguments[factor];
      if (scales || side == 0) continue;
      std::swap(in[term_a], in[term_b]);
      std::swap(in[alpha], in[beta]);
      sum.signs = {(*sum.signs)[1], 1, 1};
    }
  }

  bool can_grow(const Value& value) const {
    return value.signs && value.readers == 1 && value.arguments[term_e] == one_;
  }

  /// Makes a combination plus delta e one step.
  void fuse_addend(Value& sum) {
    if (!sum.signs || sum.arguments[term_c] != one_) return;
    for (std::size_t side = 0; side < 2; ++side) {
      Value& inner = values_[sum.arguments[side]];
      if (!can_grow(inner) || sum.arguments[alpha + side] != one_) continue;
      const std::array<double, 3> outer = *sum.signs;
      std::vector<std::size_t> in = inner.arguments;
      in[term_e] = sum.arguments[1 - side];
      in[delta] = sum.arguments[beta - side];
      sum.signs = {outer[side] * inner.signs.value()[0], outer[side] * inner.signs.value()[1],
                   outer[1 - side]};
      sum.arguments = std::move(in);
      inner.fused = true;
      return;
    }
  }

  /// Makes a uniform factor before a combination a part of it.
  void fuse_factor(Value& product) {
    if (product.node->op != Op::multiply || product.node->uniform) return;
    const std::size_t side = is_uniform(product.arguments[0]) ? 1 : 0;
    const std::size_t factor = product.arguments[1 - side];
    Value& sum = values_[product.arguments[side]];
    if (!is_uniform(factor) || !can_grow(sum) || sum.arguments[gamma] != one_) return;
    sum.fused = true;
    product.signs = sum.signs;
    product.arguments = sum.arguments;
    product.arguments[gamma] = factor;
  }

  /// A gate's condition has a lower number than what only its branch needs, so it is computed first.
  void find_branches() {
    for (const Output& output : outputs_) values_[output.value].branch = 0;
    for (auto value = values_.rbegin(); value != values_.rend(); ++value) {
      if (!value->branch || value->node->uniform) continue;
      const std::size_t outer = value->branch.value();
      const bool is_gate = value->node->op == Op::gate;
      const std::size_t condition = is_gate ? value->arguments[value->arguments.size() - 2] : 0;
      if (is_gate) value->gated_branch = number_of({outer, condition});
      for (const std::size_t argument : value->arguments) {
        const std::size_t branch = is_gate && argument != condition ? value->gated_branch : outer;
        std::optional<std::size_t>& own = values_[argument].branch;
        own = enclosing(own.value_or(branch), branch);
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

  void place_inputs_and_numbers() {
    Index& slots = program_.slots_;
    for (Value& value : values_) {
      const Node& node = *value.node;
      if (node.op != Op::variable) continue;
      value.place = {node.uniform ? int{Program::numbers} : node.variable.tile, node.variable.index,
                     node.columns()};
      if (node.uniform) program_.uniform_inputs_ = slots = std::max(slots, node.variable.index + 1);
    }
    for (Value& value : values_) {
      if (value.node->op != Op::constant && value.node->op != Op::parameter) continue;
      value.place = {Program::numbers, slots++, 1};
      program_.constants_.push_back(value.node->value);
    }
    for (Value& value : values_) {
      if (!value.node->uniform || value.arguments.empty()) continue;
      value.place = {Program::numbers, slots++, 1};
      program_.number_steps_.push_back({value.node->op, operation(value.node->op).value,
                                        values_[value.arguments.front()].place.column,
                                        values_[value.arguments.back()].place.column});
    }
  }

  bool is_still_read(const Place& target) const {
    const auto old = inputs_.find({target.bank, target.column});
    return old != inputs_.end() && values_[old->second].readers > 0;
  }

  /// A target that is copied from another target must be read before that one is written.
  void start_output(Output& output) {
    Value& value = values_[output.value];
    if (output.target.bank == Variable::uniform) {
      program_.number_outputs_.push_back({value.place.column, output.target.column});
      output.written = true;
    } else if (value.node->op == Op::variable && !value.node->uniform &&
               output.target.bank != Program::output) {
      output.written = !is_still_read(output.target);
      output.source = output.written ? output.target : take_register(value.node->columns());
      copy(value.place, *output.source);
      --value.readers;
    }
  }

  void emit_tile(std::size_t id) {
    Value& value = values_[id];
    const Node& node = *value.node;
    if (node.op == Op::spread) {
      value.place = place_for(id);
      copy(values_[value.arguments[0]].place, value.place, value.branch.value_or(0));
      return release_arguments(value);
    }
    Program::TileStep step{
        .function = node.function, .branch = value.branch.value_or(0), .gated_branch = value.gated_branch};
    for (const std::size_t argument : value.arguments) step.operands.push_back(values_[argument].place);
    if (value.signs) {
      step.kind = Kind::combination;
      step.signs = *value.signs;
    } else if (is_element_wise(node.op)) {
      step.kind = node.op == Op::gate ? Kind::gate : Kind::kernel;
      step.kernel =
          operation(node.op).kernel(is_uniform(value.arguments.front()), is_uniform(value.arguments.back()));
    } else {
      step.kind = node.op == Op::call ? Kind::call : Kind::sum;
    }
    // An element-wise step may overwrite its own operand, which keeps the cache warm.
    if (is_element_wise(node.op)) release_arguments(value);
    step.target = value.place = place_for(id);
    if (!is_element_wise(node.op)) release_arguments(value);
    if (!extends_last(step)) program_.tile_steps_.push_back(std::move(step));
  }

  /// Joins a step to the last, if it does the same to the next columns of the output.
  bool extends_last(const Program::TileStep& step) {
    if (program_.tile_steps_.empty() || step.kind != Kind::kernel || step.target.bank != Program::output)
      return false;
    Program::TileStep& last = program_.tile_steps_.back();
    const auto follows = [](const Place& before, const Place& after) {
      return before.bank == after.bank &&
             after.column == before.column + (after.bank == Program::numbers ? 0 : before.count);
    };
    const auto reads_next = [&](const Place& before, const Place& after) {
      return follows(before, after) && after.bank != Program::output;
    };
    if (last.kind != step.kind || last.kernel != step.kernel || !follows(last.target, step.target) ||
        !std::ranges::equal(last.operands, step.operands, reads_next))
      return false;
    last.target.count += step.target.count;
    for (Place& operand : last.operands)
      operand.count += operand.bank == Program::numbers ? 0 : step.target.count;
    return true;
  }

  /// Straight into an output if nothing still needs what is there; else a register.
  Place place_for(std::size_t id) {
    for (Output& output : outputs_) {
      if (output.value != id || is_still_read(output.target)) continue;
      output.written = true;
      return output.target;
    }
    return take_register(values_[id].node->columns());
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

  void copy(Place source, Place target, std::size_t branch = 0) {
    program_.tile_steps_.push_back({.kind = source.bank == Program::numbers ? Kind::fill : Kind::copy,
                                    .operands = {source},
                                    .target = target,
                                    .branch = branch});
  }

  Program& program_;
  std::vector<Value> values_;
  std::vector<Output> outputs_;
  std::vector<Branch> branches_{1};
  std::unordered_map<const Node*, std::size_t> numbers_;
  std::map<std::pair<int, Index>, std::size_t> inputs_;
  std::map<Index, std::vector<Place>> free_;
  std::size_t one_;
};

Program::Program(const std::vector<Expression>& outputs) {
  ProgramCompiler compiler(*this);
  for (const Expression& formula : outputs) {
    compiler.add_output(formula, {output, output_columns_, formula->columns()});
    output_columns_ += formula->columns();
  }
  compiler.compile();
}

Program::Program(const std::vector<Expression>& targets, const std::vector<Expression>& values) {
  ProgramCompiler compiler(*this);
  for (std::size_t k = 0; k < targets.size(); ++k) {
    const Node& target = *targets[k];
    if (values[k] != targets[k])
      compiler.add_output(values[k].spread_to(target.components),
                          {target.variable.tile, target.variable.index, target.columns()});
  }
  compiler.compile();
}

}  // namespace mirrorflow
