#include <mirrorflow/discretize/rules/sparse_steps.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>

namespace mirrorflow {

class SparseSteps::Steps final : public Stride {
 public:
  Steps(const SparseSteps& owner, MethodState& state)
      : owner_(owner), state_(state), numbers_(state.numbers) {
    for (const Expression& scalar : owner.step_.scalars) numbers_.push_back(state[scalar](0));
  }

  /// Long, since paths that take turns push each other's vectors out of the cache.
  Index block_steps() const override { return std::max<Index>(2048 / owner_.rule_.loop.drivers, 1); }

  void take(const StepBlock& block) override {
    const StridingRule& rule = owner_.rule_;
    Scratch inputs(block.count, std::ssize(numbers_));
    for (Index n = 0; n < usual_step_numbers; ++n) block.write_number(n, inputs.col(n));
    TileOut more = inputs.columns(usual_step_numbers, rule.loop.rule.step_numbers - usual_step_numbers);
    owner_.reads_more_numbers_ ? rule.more_numbers(block, more) : void(more.setZero());
    move(inputs, block.noise.values);
    state_.gradient_calls += rule.gradient_calls * static_cast<double>(block.count);
  }

  /// The step whose numbers the state has.
  void take_last(TileIn draws) {
    Scratch inputs(1, std::ssize(numbers_));
    std::ranges::copy(state_.numbers, inputs.data());
    move(inputs, draws);
  }

  bool finish() override {
    const auto columns = [this](const Expression& own) {
      return TileOut(state_.tiles[own->variable.tile]).columns(own->variable.index, own->columns());
    };
    if (owner_.next_numbers_) std::copy_n(numbers_.begin(), state_.numbers.size(), state_.numbers.begin());
    for (std::size_t k = state_.numbers.size(); const Expression& scalar : owner_.step_.scalars)
      columns(scalar).setConstant(numbers_[k++]);
    bool has_failure = false;
    for (Index k = 0; k < owner_.step_.moving; ++k) {
      const Expression& vector = owner_.step_.vectors[k];
      Vector weights = Vector::Unit(std::ssize(owner_.step_.vectors), k);
      if (owner_.step_.is_offset[k]) weights[0] = 1;
      state_.factored.write(weights, state_.live, columns(vector));
      has_failure = has_failure || has_new_failure(state_[vector], state_);
    }
    return are_positive_ && !has_failure;
  }

 private:
  /// `inputs` has a row for each step, with its numbers and room for the uniform states.
  void move(TileOut inputs, TileIn draws) {
    const Index own = owner_.rule_.loop.rule.step_numbers;
    Program::Frame frame(1);
    for (Index k = 0; owner_.next_numbers_ && k < inputs.rows(); ++k) {
      for (Index n = 0; n < own; ++n) numbers_[n] = inputs(k, n);
      for (Index n = own; n < inputs.cols(); ++n) inputs(k, n) = numbers_[n];
      owner_.next_numbers_->update(numbers_, frame);
    }
    const Index count = std::ssize(owner_.step_.coefficients);
    Scratch table(inputs.rows(), count + 1);
    owner_.coefficients_.tabulate(inputs, table);
    are_positive_ = are_positive_ && (table.col(count) == 1).all();
    Scratch coefficients(count, inputs.rows());
    coefficients = table.leftCols(count).transpose();
    state_.factored.advance(owner_.model_, coefficients, draws, state_.live);
  }

  const SparseSteps& owner_;
  MethodState& state_;
  std::vector<double> numbers_;
  bool are_positive_ = true;
};

std::shared_ptr<const SparseSteps> SparseSteps::of(const MirrorFlow& flow, const StridingRule& rule) {
  const Index batch = flow.definition().noise.batch;
  const LinearModel* model = batch > 0 ? flow.problem().objective().finite_sum()->linear_model() : nullptr;
  if (model == nullptr || !model->data().features->is_sparse()) return nullptr;
  // An entry of a row costs about four of a whole vector, and the coefficients as much as 256.
  if (4 * batch * (model->stored_entries() / model->rows()) + 256 > flow.dimension()) return nullptr;
  auto step = linear_step(rule.loop.rule, 2 * model->ridge());
  if (!step || std::ssize(step->vectors) > FactoredVectors::most) return nullptr;
  return std::make_shared<SparseSteps>(*model, std::move(*step), rule);
}

SparseSteps::SparseSteps(const LinearModel& model, LinearStep step, const StridingRule& rule)
    : model_(model), step_(std::move(step)), rule_(rule) {
  std::vector<Expression> outputs = step_.coefficients;
  outputs.push_back(are_positive(rule.positives));
  coefficients_ = Program(outputs);
  const Rule& numbers = step_.numbers;
  outputs.append_range(numbers.nexts());
  const auto reads_from = [&](Index first, Index end) {
    return std::ranges::any_of(outputs, [&](const Expression& output) {
      return reads(output, [&](Variable input) { return input.index >= first && input.index < end; });
    });
  };
  reads_more_numbers_ = reads_from(usual_step_numbers, numbers.step_numbers);
  if (!step_.scalars.empty() || reads_from(numbers.step_numbers, numbers.columns(Variable::uniform)))
    next_numbers_.emplace(numbers.variables(), numbers.nexts());
}

void SparseSteps::start(MethodState& state) const {
  const Index count = std::ssize(step_.vectors);
  const Index width = state.tiles[0].rows();
  state.factored = {Matrix::Identity(count, count), Matrix(count * model_.dimension(), width)};
  Tile constant(width, model_.dimension());
  for (Index k = 0; k < count; ++k) {
    const Expression& vector = step_.vectors[k];
    if (vector->op == Op::call) vector->function->evaluate({}, constant);
    const TileIn values = vector->op == Op::call ? TileIn(constant) : state[vector];
    for (Index j = 0; j < values.cols(); ++j) {
      auto entries = state.factored.entries.row(count * j + k);
      entries = values.col(j);
      if (step_.is_offset[k]) entries -= state.factored.entries.row(count * j);
    }
  }
}

void SparseSteps::advance(const Step& step, MethodState& state, const std::function<void()>& dense) const {
  Steps steps(*this, state);
  dense();
  steps.take_last(step.noise.values);
  steps.finish();
}

std::unique_ptr<Stride> SparseSteps::begin(MethodState& state) const {
  return state.factored.basis.size() == 0 ? nullptr : std::make_unique<Steps>(*this, state);
}

}  // namespace mirrorflow
