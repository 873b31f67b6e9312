#include <mirrorflow/discretize/rules/method_program.hpp>
#include <mirrorflow/discretize/rules/sparse_steps.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>
#include <mirrorflow/lib/formula/passes/inlining.hpp>
#include <mirrorflow/lib/formula/passes/mirror_maps.hpp>

namespace mirrorflow {

MethodProgram::MethodProgram(const MethodRule& written)
    : flow_(written.shared_flow()), rule_(written.rule()), gradients_(needed_gradients(rule_.nexts())) {
  Rule run = rule_;
  std::vector<Expression> starts;
  // What is kept beside the states starts from their variables, so that they may be given any values.
  for (Rule::State& state : run.states) starts.push_back(std::exchange(state.start, state.variable));
  start_ = Program(run.variables(), starts);
  const Expression x = rule_.states[0].variable;
  const auto keep = [&run](int tile, const Expression& start, const Expression& next) {
    const Expression variable = run.add_state("", tile, start);
    run.state(variable).next = next;
    return variable;
  };
  const std::vector<Expression>& calls = written.gradient_calls();
  const Expression query = calls.empty() ? written.last_query : calls.back()->arguments[0];
  query_is_point_ = query == written.x;
  query_ = query_is_point_ ? x : keep(query_tile, x, query);
  if (rule_.columns(point_and_dual_tile) > flow_->dimension()) {
    keep(mirror_tile, written.mirror(rule_.states[1].variable), written.mirror(written.y));
    if (!calls.empty()) keep(gradient_tile, x, calls.back());
    if (calls.size() == 1 && !written.mu.is(0) && written.dual(query) != query)
      keep(query_dual_tile, written.dual(x), written.dual(query));
  }
  if (gradients_->op != Op::constant) {
    const Expression count = run.add_state("", own_tile, 0);
    // A path that has failed needs none.
    run.state(count).next = count + chain(Expression::apply(Op::less, 0, gradients_), gradients_);
    gradients_ = count;
  }
  for (const auto& [value, what] : written.positives())
    positives_.emplace_back(keep(Variable::uniform, 0, value)->variable.index, what);

  run = with_careful_mirror_maps(std::move(run), flow_->oracles(), own_tile);
  StridingRule striding{.loop = {run, {noise_input, noise_input}, flow_->noise().drivers},
                        .gradient_calls = gradients_->op == Op::constant ? gradients_->value : 0,
                        .more_numbers = [flow = flow_](const StepBlock& block, TileOut out) {
                          write_step_numbers(*flow, block, out);
                        }};
  for (const auto& positive : written.positives()) striding.positives.push_back(positive.first);
  for (std::size_t k = 0; k < starts.size(); ++k) striding.loop.rule.states[k].start = starts[k];
  sparse_ = SparseSteps::of(*flow_, striding);
  striding.loop.rule = run = with_definitions(std::move(run));
  strider_ = sparse_ ? sparse_ : compiled_strider(std::move(striding));
  Rule kept{.states = {run.states.begin() + std::ssize(rule_.states), run.states.end()}};
  for (Rule::State& state : kept.states) state.next = state.start;
  restate_ = Program(kept.variables(), kept.nexts());
  update_ = Program(run.variables(), run.nexts());
  reads_weights_ = has_part(run.nexts(), [&run](const Node& part) {
    return part.op == Op::variable && part.uniform && part.variable.index >= usual_step_numbers &&
           part.variable.index < run.step_numbers;
  });
  for (int tile = 0; tile < scheme_tiles; ++tile) columns_.push_back(run.columns(tile));
  while (columns_.back() == 0) columns_.pop_back();
  numbers_ = run.columns(Variable::uniform);
}

inline Program::Frame MethodProgram::frame_of(MethodState& state) const {
  Program::Frame frame(state.tiles[0].rows());
  for (std::size_t tile = 0; tile < columns_.size(); ++tile)
    frame.writing(static_cast<int>(tile), state.tiles[tile].data());
  return frame;
}

void MethodProgram::start(Index width, MethodState& state) const {
  state.tiles.resize(std::max(state.tiles.size(), columns_.size()), Tile(width, 0));
  for (std::size_t tile = 0; tile < columns_.size(); ++tile) {
    if (columns_[tile] > 0) state.tiles[tile].resize(width, columns_[tile]);
  }
  state.numbers.assign(numbers_, 0);
  Program::Frame frame = frame_of(state);
  start_.update(state.numbers, frame);
  restate(state);
  if (sparse_) sparse_->start(state);
}

bool MethodProgram::restate(MethodState& state) const {
  Program::Frame frame = frame_of(state);
  restate_.update(state.numbers, frame);
  // Each lane may now have scalars of its own, which one basis could not follow.
  state.factored = {};
  return true;
}

void MethodProgram::advance(const Step& step, MethodState& state, const StepWeights* weights) const {
  std::vector<double>& numbers = state.numbers;
  if (reads_weights_) {
    std::ranges::copy(weights != nullptr ? step_numbers(step, *weights) : step_numbers(step, {*flow_, step}),
                      numbers.begin());
  } else {
    numbers[0] = step.time;
    numbers[1] = static_cast<double>(step.number);
    numbers[2] = step.size();
  }
  Program::Frame frame = frame_of(state);
  const auto update = [&] { update_.update(numbers, frame.reading(noise_input, step.noise.values.data())); };
  state.factored.basis.size() == 0 ? update() : sparse_->advance(step, state, update);
  for (const auto& [index, what] : positives_) {
    if (!(numbers[index] > 0 && numbers[index] < infinity))
      refuse("{} is {} at k = {}; it must be positive and finite", what, numbers[index], step.number);
  }
  if (gradients_->op == Op::constant) {
    state.gradient_calls += gradients_->value;
  } else {
    state.gradient_calls = TileIn(state[gradients_].data(), state.live, 1).mean();
  }
}

}  // namespace mirrorflow
