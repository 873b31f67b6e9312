#include <mirrorflow/discretize/rules/sparse_steps.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>

namespace mirrorflow {

class SparseSteps::Steps final : public Stride {
 public:
  Steps(const SparseSteps& owner, MethodState& state) : owner_(owner), state_(state), numbers_(state.numbers) {
    for (const Expression& scalar : owner.step_.scalars) numbers_.push_back(state[scalar](0));
    numbers_.resize(owner.guard_ + 1 + owner.step_.coefficients.size(), 1);
  }

  /// Long, since paths that take turns push each other's vectors out of the cache.
  Index block_steps() const override { return std::max<Index>(4096 / owner_.rule_.loop.drivers, 1); }

  void take(const StepBlock& block) override {
    const StridingRule& rule = owner_.rule_;
    Scratch more(rule.loop.rule.step_numbers - usual_step_numbers, owner_.reads_more_numbers_ ? block.count : 0);
    if (owner_.reads_more_numbers_) rule.more_numbers(block, more);
    move(block.count, block.noise.values, [&](Index k) {
      numbers_[0] = block.grid.time(block.first + k, block.level);
      numbers_[1] = static_cast<double>(block.first + k + 1);
      numbers_[2] = block.noise.duration;
      if (owner_.reads_more_numbers_) std::copy_n(&more(0, k), more.rows(), &numbers_[usual_step_numbers]);
    });
    state_.gradient_calls += rule.gradient_calls * static_cast<double>(block.count);
  }

  /// The step whose numbers the state has.
  void take_last(TileIn draws) {
    move(1, draws, [&](Index) {
      std::copy_n(state_.numbers.begin(), owner_.rule_.loop.rule.step_numbers, numbers_.begin());
    });
  }

  bool finish() override {
    const auto columns = [this](const Expression& own) {
      return TileOut(state_.tiles[own->variable.tile]).columns(own->variable.index, own->columns());
    };
    std::copy_n(numbers_.begin(), state_.numbers.size(), state_.numbers.begin());
    for (std::size_t k = state_.numbers.size(); const Expression& scalar : owner_.step_.scalars)
      columns(scalar).setConstant(numbers_[k++]);
    bool has_failure = false;
    for (Index k = 0; k < std::ssize(owner_.step_.vectors); ++k) {
      const Expression& vector = owner_.step_.vectors[k];
      if (vector->op != Op::variable) continue;
      state_.factored.write(k, state_.live, columns(vector));
      has_failure = has_failure || has_new_failure(state_[vector], state_);
    }
    return numbers_[owner_.guard_] == 1 && !has_failure;
  }

 private:
  template <class SetNumbers>
  void move(Index steps, TileIn draws, SetNumbers set_numbers) {
    Scratch coefficients(std::ssize(owner_.step_.coefficients), steps);
    Program::Frame frame(1);
    for (Index k = 0; k < steps; ++k) {
      set_numbers(k);
      owner_.numbers_.update(numbers_, frame);
      coefficients.col(k) = Eigen::ArrayXd::Map(&numbers_[owner_.guard_ + 1], coefficients.rows());
    }
    state_.factored.advance(owner_.model_, coefficients, draws, state_.live);
  }

  const SparseSteps& owner_;
  MethodState& state_;
  std::vector<double> numbers_;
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
  Rule numbers = step_.numbers;
  guard_ = add_guard(numbers, rule.positives)->variable.index;
  for (const Expression& coefficient : step_.coefficients) {
    numbers.add_state("", Variable::uniform, 0);
    numbers.states.back().next = coefficient;
  }
  numbers_ = Program(numbers.variables(), numbers.nexts());
  reads_more_numbers_ = reads_more_numbers(numbers);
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
    for (Index j = 0; j < values.cols(); ++j) state.factored.entries.row(count * j + k) = values.col(j);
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
