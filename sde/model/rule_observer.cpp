#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>
#include <mirrorflow/sde/model/compiled_strider.hpp>
#include <mirrorflow/sde/model/rule_observer.hpp>

namespace mirrorflow {
namespace {

class RuleObserver final : public Observer, public Follower {
  using enum WatchingRule::OwnTile;
  static constexpr int last_step_tile = found_tile + 1;
  using Numbers = std::array<double, WatchingRule::numbers>;

 public:
  explicit RuleObserver(const WatchingRule& written)
      : written_(written),
        update_(written.rule.variables(), written.rule.nexts()),
        strider_(compiled_strider({.loop = {written.rule, {seen_tile, seen_tile}, written.seen_columns},
                                   .more_numbers = write_step_ends})) {
    std::vector<Expression> starts;
    for (const Rule::State& state : written.rule.states) starts.push_back(state.start);
    start_ = Program(written.rule.variables(), starts);
    std::vector<Expression> measures;
    for (const auto& quantity : written.quantities) measures.push_back(quantity.second);
    measure_ = Program(measures);
  }

  std::vector<std::string> quantities() const override {
    std::vector<std::string> names;
    for (const auto& quantity : written_.quantities) names.push_back(quantity.first);
    return names;
  }

  void start(double t0, MethodState& state, Tiles& own) const override {
    const Index width = state.tiles[0].rows();
    own = {Tile(width, 0), Tile(width, written_.rule.columns(kept_tile)),
           Tile(width, written_.rule.columns(found_tile)),
           Tile::Constant(1, 1, static_cast<double>(written_.first_step))};
    update(start_, {t0, own[last_step_tile](0), 0, t0}, state, own);
  }

  void after_step(const Step& step, MethodState& state, Tiles& own) const override {
    own[last_step_tile](0) = static_cast<double>(step.number);
    update(update_, {step.time, own[last_step_tile](0), step.size(), step.end}, state, own);
    for (const WatchingRule::Alarm& alarm : written_.alarms) {
      if (newly_raised(alarm, state, own) == 0) continue;
      const Lanes threshold = infinity * (1 - 2 * column(own, alarm.is_raised).col(0));
      const Lanes size = column(own, alarm.size);
      if (alarm.concerns_step_before) {
        state.note(alarm.kind, step.number - 1, step.time, size, threshold);
      } else {
        state.note(alarm.kind, step.number, step.end, size, threshold, visible_state(state));
      }
    }
  }

  void observe(double t, const MethodState& state, const Tiles& own, TileIn /*measured*/,
               TileOut out) const override {
    Scratch seen(out.rows(), written_.seen_columns);
    Program::Frame frame = frame_seeing(state, seen);
    measure_.run(Numbers{t, own[last_step_tile](0), 0, t}, frame.reading(kept_tile, own[kept_tile].data()),
                 out);
  }

  const Follower* follower() const override { return this; }
  const std::vector<Expression>& watched() const override { return written_.watched; }
  const Strider& strider() const override { return *strider_; }

  /// Only the first path to have an incident is described, so the later ones need no step of their own.
  bool catch_up(MethodState& state, const Tiles& own) const override {
    for (const WatchingRule::Alarm& alarm : written_.alarms) {
      const Index more = newly_raised(alarm, state, own);
      if (more == 0) continue;
      if (!state.incidents.contains(alarm.kind)) return false;
      state.incidents[alarm.kind].paths += more;
      for (Index lane = 0; lane < state.live; ++lane) {
        if (column(own, alarm.is_raised)(lane) > 0) state.affected[alarm.kind].set(lane);
      }
    }
    return true;
  }

 private:
  static TileIn column(const Tiles& own, const Expression& state) {
    return TileIn(own[state->variable.tile]).columns(state->variable.index, 1);
  }

  static Index newly_raised(const WatchingRule::Alarm& alarm, const MethodState& state, const Tiles& own) {
    const auto raised = static_cast<Index>(TileIn(column(own, alarm.is_raised).data(), state.live, 1).sum());
    const auto known = raised == 0 ? state.affected.end() : state.affected.find(alarm.kind);
    return known == state.affected.end() ? raised : raised - static_cast<Index>(known->second.count());
  }

  Program::Frame frame_seeing(const MethodState& state, TileOut seen) const {
    for (double* next = seen.data(); const Expression& variable : written_.watched)
      next = std::copy_n(state[variable].data(), state[variable].size(), next);
    return Program::Frame(seen.rows()).reading(seen_tile, seen.data());
  }

  void update(const Program& program, Numbers numbers, const MethodState& state, Tiles& own) const {
    Scratch seen(state.tiles[0].rows(), written_.seen_columns);
    Program::Frame frame = frame_seeing(state, seen);
    program.update(
        numbers, frame.writing(kept_tile, own[kept_tile].data()).writing(found_tile, own[found_tile].data()));
  }

  /// The first tile, and the watched parts beyond it.
  Tile visible_state(const MethodState& state) const {
    Tile visible = state.tiles[0];
    for (const Expression& variable : written_.watched) {
      if (variable->variable.tile == 0) continue;
      visible.conservativeResize(Eigen::NoChange, visible.cols() + variable->columns());
      visible.rightCols(variable->columns()) = state[variable];
    }
    return visible;
  }

  WatchingRule written_;
  Program start_;
  Program update_;
  Program measure_;
  std::shared_ptr<const Strider> strider_;
};

}  // namespace

WatchingRule::WatchingRule(std::vector<Expression> variables) : watched(std::move(variables)) {
  for (const Expression& variable : watched) seen_columns += variable->columns();
}

Expression WatchingRule::after(const Expression& formula) const {
  const Expression time = time_input();
  std::map<const Node*, Expression> places{{&*time, Expression::input({Variable::uniform, end_time})}};
  for (Index column = 0; const Expression& variable : watched) {
    places[&*variable] = Expression::input({seen_tile, column}, variable->components);
    column += variable->columns();
  }
  return Rewriter([&](const Expression& part, const std::vector<Expression>& inner) {
    return part == time || (part->op == Op::variable && !part->uniform) ? places.at(&*part)
                                                                        : rebuilt(part, inner);
  })(formula);
}

Expression WatchingRule::seldom(const Expression& formula) const {
  const auto evaluate = [program = Program({after(formula)})](std::span<const TileIn> in, TileOut out) {
    Program::Frame frame(out.rows());
    program.run(std::array<double, numbers>{0, in[1](0), 0, in[2](0)}, frame.reading(seen_tile, in[0].data()),
                out);
  };
  return Expression::call(
      std::make_shared<TileFunction>(TileFunction{.name = "a rare part", .evaluate = evaluate}),
      {Expression::input({seen_tile, 0}, seen_columns), step_input(), after(time_input())});
}

Expression WatchingRule::finding(const Expression& value) {
  const Expression variable = rule.add_state("", found_tile, 0);
  assign(variable, value);
  return variable;
}

std::shared_ptr<const Observer> rule_observer(const WatchingRule& written) {
  return std::make_shared<RuleObserver>(written);
}

}  // namespace mirrorflow
