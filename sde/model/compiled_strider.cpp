#include <mirrorflow/lib/formula/backends/native_loop.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/sde/model/compiled_strider.hpp>

#include <mutex>
#include <unordered_set>

namespace mirrorflow {
namespace {

constexpr int probe_tile = Program::max_tiles;

/// Whether a state that is not finite stays so.
bool keeps_failure(const Rule::State& state) {
  std::unordered_set<const Node*> seen;
  for (std::vector<Expression> pending{state.next}; !pending.empty();) {
    const Expression part = pending.back();
    pending.pop_back();
    if (part == state.variable) return true;
    if (!seen.insert(&*part).second) continue;
    if (part->op == Op::add || part->op == Op::subtract || part->op == Op::multiply || part->op == Op::negate)
      pending.append_range(part->arguments);
  }
  return false;
}

/// The rule with two more states, by which the end of a stride tells what happened on the way.
struct GuardedRule {
  explicit GuardedRule(const StridingRule& written) : loop(written.loop) {
    Expression not_finite = 0;
    for (const Rule::State& state : loop.rule.states) {
      const Expression& next = state.next;
      if (state.variable->variable.tile == 0 && !keeps_failure(state))
        not_finite = not_finite + sum(next + -1 * next);
    }
    const Expression probe = loop.rule.add_state("", probe_tile, 0);
    loop.rule.state(probe).next = probe + not_finite;
    const Expression so_far = loop.rule.add_state("", Variable::uniform, 1);
    loop.rule.state(so_far).next = so_far * are_positive(written.positives);
    guard = so_far->variable.index;
  }

  LoopRule loop;
  Index guard;
};

class CompiledStride final : public Stride {
 public:
  CompiledStride(const StridingRule& rule, const NativeLoop& loop, Index guard, MethodState& state)
      : rule_(rule),
        loop_(loop),
        state_(state),
        probe_(Lanes::Zero(state.tiles[0].rows())),
        shared_(state.numbers) {
    shared_.resize(guard + 1, 1);
    std::vector<double*> tiles(probe_tile + 1, probe_.data());
    std::ranges::transform(state.tiles, tiles.begin(), [](Tile& tile) { return tile.data(); });
    run_.emplace(loop, std::move(tiles), shared_, state.live);
  }

  Index block_steps() const override { return loop_.block_steps(); }

  void take(const StepBlock& block) override {
    block.write_number(0, run_->numbers(0, block.count));
    block.write_number(1, run_->numbers(1, block.count));
    if (std::exchange(duration_, block.noise.duration) != block.noise.duration)
      block.write_number(2, run_->numbers(2, block_steps()));
    std::optional<Scratch> more;
    for (Index number = usual_step_numbers; number < rule_.loop.rule.step_numbers; ++number) {
      if (run_->numbers(number, 1).size() == 0) continue;
      if (!more)
        rule_.more_numbers(block,
                           more.emplace(block.count, rule_.loop.rule.step_numbers - usual_step_numbers));
      run_->numbers(number, block.count) = more->col(number - usual_step_numbers);
    }
    run_->take(block.count, block.noise.values, block.noise.area);
    state_.gradient_calls += rule_.gradient_calls * static_cast<double>(block.count);
  }

  TileIn record() const override { return run_->record(); }

  bool finish() override {
    run_->finish();
    std::copy_n(shared_.begin(), state_.numbers.size(), state_.numbers.begin());
    return shared_.back() == 1 && !has_new_failure(probe_, state_);
  }

 private:
  const StridingRule& rule_;
  const NativeLoop& loop_;
  MethodState& state_;
  double duration_ = not_a_number;  // as the table has it
  Lanes probe_;
  std::vector<double> shared_;
  std::optional<NativeLoop::Run> run_;
};

class CompiledStrider final : public Strider {
 public:
  explicit CompiledStrider(StridingRule rule) : rule_(std::move(rule)) {}

  void announce(Index width, double seconds) const override {
    // Writing the code and finding it in the cache must be a small part of the run.
    constexpr double seconds_a_part = 1e-4;
    constexpr std::size_t most_parts = 20'000;
    std::size_t parts = 0;
    const auto is_too_many = [&](const Node&) {
      return ++parts > most_parts || seconds < 2e-3 + seconds_a_part * static_cast<double>(parts);
    };
    if (has_part(rule_.loop.rule.nexts(), is_too_many)) return;
    const std::scoped_lock lock(mutex_);
    if (!guarded_) guarded_.emplace(rule_);
    loops_.try_emplace(width, guarded_->loop, width).first->second.announce(seconds);
  }

  std::shared_ptr<const Strider> recording(const std::vector<Expression>& variables) const override {
    const std::vector<Expression> states = rule_.loop.rule.variables();
    if (!std::ranges::all_of(variables,
                             [&](const Expression& v) { return std::ranges::contains(states, v); }))
      return nullptr;
    StridingRule recorder = rule_;
    recorder.loop.recorded = variables;
    return compiled_strider(std::move(recorder));
  }

  std::unique_ptr<Stride> begin(MethodState& state) const override {
    std::unique_lock lock(mutex_);
    const auto found = loops_.find(state.tiles[0].rows());
    if (found == loops_.end() || !found->second.is_ready()) return nullptr;
    lock.unlock();
    return std::make_unique<CompiledStride>(rule_, found->second, guarded_->guard, state);
  }

 private:
  StridingRule rule_;
  mutable std::mutex mutex_;
  mutable std::optional<GuardedRule> guarded_;
  mutable std::map<Index, NativeLoop> loops_;
};

}  // namespace

Expression are_positive(std::span<const Expression> values) {
  Expression all = 1;
  for (const Expression& value : values)
    all = all * Expression::apply(Op::less, 0, value) * Expression::apply(Op::less, value, infinity);
  return all;
}

std::shared_ptr<const Strider> compiled_strider(StridingRule rule) {
  return std::make_shared<CompiledStrider>(std::move(rule));
}

}  // namespace mirrorflow
