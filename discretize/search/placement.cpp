#include <mirrorflow/discretize/search/placement.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

namespace mirrorflow {
namespace {

class WatchedFrom final : public Watched {
 public:
  WatchedFrom(Beginning beginning, int level, std::shared_ptr<const Method> method, Observers observers)
      : Watched(std::move(method), std::move(observers)), beginning_(std::move(beginning)), level_(level) {}

  void start(double t0, Index width, MethodState& state) const override {
    Blocks blocks;
    for (const Vector& block : beginning_.blocks) blocks.push_back(repeated(block, width));
    MethodState begun = placed(unwatched(), t0, width, blocks);
    state.tiles = std::move(begun.tiles);
    state.numbers = std::move(begun.numbers);
    start_observers(t0, state);
  }

  void advance(const Step& step, MethodState& state) const override {
    const bool is_given = step.number == 1 && beginning_.noise.size() > 0;
    const Tile given = is_given ? repeated(beginning_.noise, step.noise.values.rows()) : Tile();
    Watched::advance({step.time, step.end, step.number + std::llround(std::ldexp(beginning_.step, level_)),
                      is_given ? Increment{step.size(), given} : step.noise, step.is_piece},
                     state);
  }

 private:
  Beginning beginning_;
  int level_;
};

}  // namespace

bool can_be_placed(const Method& method, double t0) {
  MethodState state;
  method.start(t0, 1, state);
  return method.restate(state);
}

MethodState placed(const Method& method, double t0, Index width, const Blocks& blocks) {
  MethodState state;
  state.live = width;
  method.start(t0, width, state);
  const StateLayout layout = method.layout();
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    const Variable& place = layout[b].variable->variable;
    if (blocks[b].size() > 0) state.tiles[place.tile].middleCols(place.index, blocks[b].cols()) = blocks[b];
  }
  method.restate(state);
  return state;
}

std::vector<Expression> start_formulas(const Method& method) {
  std::vector<Expression> starts;
  if (method.integrator() == nullptr && method.rule() != nullptr) {
    for (const Rule::State& state : method.rule()->states) {
      if (!state.name.empty() && !state.variable->uniform) starts.push_back(state.start);
    }
  } else if (const MirrorFlow* flow = method.sde().as_flow()) {
    starts = {flow->oracles().start(), flow->oracles().dual(flow->oracles().start())};
  } else if (const SdeFormulas* formulas = method.sde().as_formulas()) {
    starts = formulas->starts;
  }
  return starts;
}

std::shared_ptr<const Method> watch_from(const Beginning& beginning, int level,
                                         std::shared_ptr<const Method> method, Observers observers) {
  return std::make_shared<WatchedFrom>(beginning, level, std::move(method), std::move(observers));
}

}  // namespace mirrorflow
