#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/lanewise.hpp>

#include <boost/container/static_vector.hpp>

#include <algorithm>
#include <cmath>
#include <optional>

namespace mirrorflow {

void Program::run(std::span<const double> uniforms, std::initializer_list<TileIn> tiles, TileOut out) const {
  Frame frame(out.rows());
  int number = 0;
  for (const TileIn& input : tiles) frame.reading(number++, input.data());
  run(uniforms, frame, out);
}

double Program::operator()(std::initializer_list<double> uniforms) const {
  double value = 0;
  run(uniforms, {}, {&value, 1, 1});
  return value;
}

void Program::tabulate(TileIn uniforms, TileOut out) const {
  constexpr Index most_rows = 128;
  for (Index first = 0; first < out.rows(); first += most_rows) {
    const Index rows = std::min(most_rows, out.rows() - first);
    Scratch slots(rows, slots_);
    slots.leftCols(uniform_inputs_) = uniforms.block(first, 0, rows, uniform_inputs_);
    Index next = uniform_inputs_;
    for (const double constant : constants_) slots.col(next++).setConstant(constant);
    for (const NumberStep& step : number_steps_) {
      const double* const a = &slots(0, step.a);
      const double* const b = &slots(0, step.b);
      double* const result = &slots(0, next++);
      // Their kernels round in another way than one number does.
      if (operation(step.op).is_transcendental) {
        std::transform(a, a + rows, b, result, step.value);
      } else {
        operation(step.op).kernel(false, false)(a, b, result, rows);
      }
    }
    for (const TileStep& fill : tile_steps_)
      out.col(fill.target.column).segment(first, rows) = slots.col(fill.operands[0].column);
  }
}

// These lists are too short for memcpy to repay its call.
[[gnu::always_inline]] inline void Program::work_out_numbers(const double* uniforms, double* slots) const {
  volatile double* next = slots;
  for (Index k = 0; k < uniform_inputs_; ++k) *next++ = uniforms[k];
  for (const double constant : constants_) *next++ = constant;
  for (const NumberStep& step : number_steps_) {
    const double a = slots[step.a];
    const double b = slots[step.b];
    *next++ = step.op == Op::multiply ? a * b : step.value(a, b);
  }
}

[[gnu::always_inline]] inline void Program::call(const TileStep& step, const Frame& frame, TileOut target) {
  boost::container::static_vector<TileIn, TileFunction::max_arguments> arguments;
  for (const Place& operand : step.operands) arguments.push_back(tile(frame, operand));
  step.function->evaluate({arguments.data(), arguments.size()}, target);
}

void Program::execute(const double* uniforms, double* new_uniforms, Frame& frame) const {
  const Index width = frame.width_;
  // A small program on a narrow tile takes no longer than borrowing memory would.
  alignas(64) std::array<double, 256> nearby;
  std::optional<Scratch> borrowed;
  const Index needed = width * register_columns_ + slots_ + std::ssize(branches_);
  double* const space = needed <= std::ssize(nearby) ? nearby.data() : borrowed.emplace(1, needed).data();
  double* const slots = space + width * register_columns_;
  double* const known = slots + slots_;
  work_out_numbers(uniforms, slots);
  for (const NumberMove& move : number_outputs_) new_uniforms[move.to] = slots[move.from];
  std::fill_n(known, branches_.size(), not_a_number);
  frame.writing(numbers, slots).writing(registers, space);

  for (const TileStep& step : tile_steps_) {
    if (step.branch != 0 && !is_taken(step.branch, frame, known)) continue;
    double* const target = frame.banks_[step.target.bank] + step.target.column * width;
    const Index size = width * step.target.count;
    const Place* const in = step.operands.data();
    if (step.kind == Kind::kernel || (step.kind == Kind::gate && is_taken(step.gated_branch, frame, known))) {
      step.kernel(address(frame, in[0]), address(frame, step.operands.back()), target, size);
    } else if (step.kind == Kind::combination) {
      const auto vector = [&](Term term) -> const double* {
        return in[term].bank == numbers ? nullptr : frame.banks_[in[term].bank] + in[term].column * width;
      };
      Combination{vector(term_a),
                  vector(term_b),
                  vector(term_c),
                  vector(term_e),
                  step.signs[0] * slots[in[term_alpha].column],
                  step.signs[1] * slots[in[term_beta].column],
                  slots[in[term_gamma].column],
                  step.signs[2] * slots[in[term_delta].column]}
          .write(target, size);
    } else if (step.kind == Kind::call) {
      call(step, frame, {target, width, step.target.count});
    } else if (step.kind == Kind::fill) {
      std::fill_n(target, size, slots[in[0].column]);
    } else if (step.kind != Kind::gate) {
      reshape(step, frame, {target, width, step.target.count});
    } else {
      std::fill_n(target, size, 0.0);
    }
  }
}

/// `known` has the answer for each branch that has been asked about, and NaN for the others.
bool Program::is_taken(std::size_t branch, const Frame& frame, double* known) const {
  if (branch == 0) return true;
  if (std::isnan(known[branch])) {
    const auto& [parent, condition] = branches_[branch];
    // Each lane has 0, 1 or no value, and that must reach the result too.
    known[branch] = is_taken(parent, frame, known) && tile(frame, condition).sum() != 0 ? 1 : 0;
  }
  return known[branch] != 0;
}

void Program::reshape(const TileStep& step, const Frame& frame, TileOut target) {
  const TileIn operand = tile(frame, step.operands[0]);
  if (step.kind == Kind::sum) {
    ordered_sum(operand, step.operands.size() == 2 ? address(frame, step.operands[1]) : nullptr, target);
  } else if (step.kind == Kind::scaling) {
    const TileIn factor = tile(frame, step.operands[1]);
    if (factor.size() == 1) {
      target = operand * factor(0);
    } else {
      map_tile(target, [](auto v, auto f) { return v * f; }, operand, Lanes(factor));
    }
  } else if (operand.cols() == target.cols()) {
    target = operand;
  } else if (operand.size() == 1) {
    target.setConstant(operand(0));
  } else {
    map_tile(target, [](auto v) { return v; }, Lanes(operand));
  }
}

}  // namespace mirrorflow
