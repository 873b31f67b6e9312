// Turns a fused graph into a Program's steps, and hands out registers.
#include <mirrorflow/lib/formula/backends/program.hpp>

#include <algorithm>
#include <map>
#include <optional>
#include <stdexcept>

namespace mirrorflow {

class ProgramCompiler {
  using Place = Program::Place;
  using Kind = Program::Kind;

 public:
  ProgramCompiler(Program& program, std::span<const Expression> formulas, std::span<const Place> targets)
      : program_(program) {
    FusedGraph graph(formulas);
    branches_ = std::move(graph.branches);
    for (FusedGraph::Value& value : graph.values) {
      if (const Node& node = *value.node; node.op == Op::variable)
        inputs_[{node.variable.tile, node.variable.index}] = values_.size();
      values_.push_back({std::move(value)});
    }
    for (std::size_t k = 0; k < formulas.size(); ++k) {
      if (targets[k].bank == Variable::uniform && !formulas[k]->uniform)
        throw std::logic_error("a uniform state cannot take a value that differs between paths");
      outputs_.push_back({graph.outputs[k], targets[k]});
    }
  }

  void compile() {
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
    for (const FusedGraph::Branch& branch : branches_)
      program_.branches_.push_back({branch.parent, values_[branch.condition].place});
  }

 private:
  struct Value : FusedGraph::Value {
    Place place{};
  };
  struct Output {
    std::size_t value;
    Place target;
    std::optional<Place> source{};
    bool written = false;
  };

  bool is_uniform(std::size_t id) const { return values_[id].node->uniform; }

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
    } else if (node.op == Op::multiply && !is_uniform(value.arguments[0]) &&
               !is_uniform(value.arguments[1]) && step.operands[1].count < node.columns()) {
      step.kind = Kind::scaling;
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
  std::vector<FusedGraph::Branch> branches_;
  std::map<std::pair<int, Index>, std::size_t> inputs_;
  std::map<Index, std::vector<Place>> free_;
};

Program::Program(const std::vector<Expression>& outputs) {
  std::vector<Place> places;
  for (const Expression& formula : outputs) {
    places.push_back({output, output_columns_, formula->columns()});
    output_columns_ += formula->columns();
  }
  ProgramCompiler(*this, outputs, places).compile();
}

Program::Program(const std::vector<Expression>& targets, const std::vector<Expression>& values) {
  std::vector<Expression> formulas;
  std::vector<Place> places;
  for (std::size_t k = 0; k < targets.size(); ++k) {
    const Node& target = *targets[k];
    if (values[k] == targets[k]) continue;
    formulas.push_back(values[k].spread_to(target.components));
    places.push_back({target.variable.tile, target.variable.index, target.columns()});
  }
  ProgramCompiler(*this, formulas, places).compile();
}

}  // namespace mirrorflow
