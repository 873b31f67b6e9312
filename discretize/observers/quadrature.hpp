#pragma once

#include <mirrorflow/sde/integrator.hpp>
#include <mirrorflow/sde/observer.hpp>

namespace mirrorflow {

/// An observer of an integrator that integrates rates over each step. The rule is the trapezoid, or Simpson's
/// for an error-controlled solver, whose states are accurate enough to deserve it.
class RateObserver : public Observer {
 public:
  explicit RateObserver(const Method& method) : end_parts_(is_error_controlled(method) ? 6 : 2) {}

  bool wants_midpoint() const final { return true; }

  void before_step(const Step& step, MethodState& state, Tiles& own) const final {
    open_step(step, state, own);
    own[integral_tile] = (step.size() / end_parts_) * own[rates_tile];
  }
  void midway(const Step& step, MethodState& state, Tiles& own) const final {
    update_rates(step, step.middle(), state, own);
    own[integral_tile] += (2 * step.size() / 3) * own[rates_tile];
  }
  void after_step(const Step& step, MethodState& state, Tiles& own) const final {
    update_rates(step, step.end, state, own);
    own[integral_tile] += (step.size() / end_parts_) * own[rates_tile];
    close_step(step, state, own);
  }

 protected:
  /// start() must leave the first rates in the first of these.
  enum RateTile : std::uint8_t { rates_tile, integral_tile, rate_tiles };

  virtual void open_step(const Step& step, MethodState& state, Tiles& own) const = 0;
  /// At the current state, which is that of time t.
  virtual void update_rates(const Step& step, double t, MethodState& state, Tiles& own) const = 0;
  virtual void close_step(const Step& step, MethodState& state, Tiles& own) const = 0;

 private:
  double end_parts_;  // an end of the step weighs one of so many
};

}  // namespace mirrorflow
