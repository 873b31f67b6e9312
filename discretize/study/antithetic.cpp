#include <mirrorflow/discretize/study/antithetic.hpp>
#include <mirrorflow/sde/observer.hpp>

namespace mirrorflow {

namespace {

class NegatedNoise final : public Watched {
 public:
  explicit NegatedNoise(std::shared_ptr<const Method> method) : Watched(std::move(method), {}) {}

  void advance(const Step& step, MethodState& state) const override {
    Scratch values(step.noise.values);
    Scratch area(step.noise.area);
    values = -step.noise.values;
    area = -step.noise.area;
    Watched::advance({step.time, step.end, step.number, {step.size(), values, area}, step.is_piece}, state);
  }
};

class ExchangedNoise final : public Watched {
 public:
  ExchangedNoise(std::shared_ptr<const Method> method, double sign)
      : Watched(std::move(method), {}), sign_(sign) {}

  void start(double t0, Index width, MethodState& state) const override {
    Watched::start(t0, width, state);
    // The increments of the substep that waits, and when it began.
    state.watched.push_back({Tile::Zero(width, sde().noise().drivers), Tile::Zero(1, 1)});
  }

  void advance(const Step& step, MethodState& state) const override {
    Tile& waiting = state.watched.back()[0];
    double& begin = state.watched.back()[1](0, 0);
    if (step.number % 2 == 1) {
      waiting = sign_ * step.noise.values;
      begin = step.time;
      return;
    }
    Scratch later(step.noise.values);
    later = sign_ * step.noise.values;
    Watched::advance({begin, step.time, step.number - 1, {step.size(), later, step.noise.area}}, state);
    Watched::advance({step.time, step.end, step.number, {step.size(), waiting, step.noise.area}}, state);
  }

 private:
  double sign_;
};

}  // namespace

std::shared_ptr<const Method> on_negated_noise(std::shared_ptr<const Method> method) {
  return std::make_shared<NegatedNoise>(std::move(method));
}

std::shared_ptr<const Method> on_exchanged_noise(std::shared_ptr<const Method> method, bool negated) {
  return std::make_shared<ExchangedNoise>(std::move(method), negated ? -1 : 1);
}

}  // namespace mirrorflow
