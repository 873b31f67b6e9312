#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/lanewise.hpp>

#include <algorithm>

namespace mirrorflow {

void Program::run(std::span<const double> uniforms, std::initializer_list<TileIn> tiles, TileOut out) const {
  Memory memory{.width = out.rows()};
  std::ranges::transform(tiles, memory.readable.begin(), [](const TileIn& tile) { return tile.data(); });
  memory.readable[output] = memory.writable[output] = out.data();
  execute(uniforms, memory);
}

void Program::update(std::span<const double> uniforms, std::initializer_list<TileOut> tiles,
                     TileIn extra) const {
  Memory memory{.width = tiles.begin()->rows()};
  std::ranges::transform(tiles, memory.writable.begin(), [](TileOut tile) { return tile.data(); });
  std::ranges::copy(memory.writable, memory.readable.begin());
  memory.readable[tiles.size()] = extra.data();
  execute(uniforms, memory);
}

double Program::operator()(std::initializer_list<double> uniforms) const {
  double value = 0;
  run(uniforms, {}, {&value, 1, 1});
  return value;
}

void Program::execute(std::span<const double> uniforms, Memory& memory) const {
  const Index width = memory.width;
  Scratch space(1, width * register_columns_ + std::ssize(constants_) + std::ssize(branches_));
  double* slots = space.data() + width * register_columns_;
  double* known = std::ranges::copy(constants_, slots).out;
  std::fill_n(known, branches_.size(), not_a_number);
  for (const NumberStep& step : number_steps_) {
    if (step.op == Op::variable) {
      slots[step.target] = uniforms[step.a];
    } else if (step.op == Op::multiply) {  // the commonest by far, spared the call
      slots[step.target] = slots[step.a] * slots[step.b];
    } else {
      slots[step.target] = apply_to_numbers(step.op, slots[step.a], slots[step.b]);
    }
  }
  memory.readable[numbers] = slots;
  memory.readable[registers] = memory.writable[registers] = space.data();

  for (const TileStep& step : tile_steps_) {
    if (step.branch != 0 && !is_taken(step.branch, memory, known)) continue;
    double* target = memory.writable[step.target.bank] + step.target.column * width;
    const Index size = width * step.target.count;
    const std::vector<Place>& operands = step.operands;
    if (step.kernel != nullptr) {
      step.kernel(memory.source(operands.front()), memory.source(operands.back()), target, size);
    } else if (const auto& signs = step.signs) {
      const double* third = operands.size() > combination_operands ? memory.source(operands.back()) : nullptr;
      combination_kernel((*signs)[0] * slots[operands[2].column], memory.source(operands[0]), third,
                         (*signs)[1] * slots[operands[3].column], memory.source(operands[1]),
                         slots[operands[4].column], target, size);
    } else if (step.op == Op::spread && operands[0].bank == numbers) {
      std::fill_n(target, size, slots[operands[0].column]);
    } else {
      execute_rare(step, memory, {target, width, step.target.count});
    }
  }
}

/// `known` has the answer for each branch that has been asked about, and NaN for the others.
bool Program::is_taken(std::size_t branch, const Memory& memory, double* known) const {
  if (branch == 0) return true;
  if (std::isnan(known[branch])) {
    const auto& [parent, condition] = branches_[branch];
    known[branch] = is_taken(parent, memory, known) && (memory.tile(condition) > 0).any() ? 1 : 0;
  }
  return known[branch] != 0;
}

void Program::execute_rare(const TileStep& step, const Memory& memory, TileOut target) {
  if (step.op == Op::call) {
    std::vector<TileIn> arguments;
    arguments.reserve(step.operands.size());
    for (const Place& operand : step.operands) arguments.push_back(memory.tile(operand));
    return step.function->evaluate(arguments, target);
  }
  const TileIn operand = memory.tile(step.operands[0]);
  if (step.op == Op::sum) {
    target = sum_components([](auto v) { return v; }, operand);
  } else if (operand.cols() == target.cols()) {
    target = operand;
  } else {
    map_tile(target, [](auto v) { return v; }, Lanes(operand));
  }
}

}  // namespace mirrorflow
