#pragma once

#include <mirrorflow/sde/method.hpp>

#include <optional>
#include <typeinfo>

namespace mirrorflow {

/// What lets an observer keep up with a method's strides: see rule_observer().
class Follower {
 public:
  virtual ~Follower() = default;
  /// The parts of the method's state that it reads.
  virtual const std::vector<Expression>& watched() const = 0;
  /// Its steps, on its own tiles, with a record of those parts for their noise.
  virtual const Strider& strider() const = 0;
  /// Notes the incidents of a stride. False if single steps must find one.
  virtual bool catch_up(MethodState& state, const std::vector<Tile>& own) const = 0;
};

/// Watches a method step by step, to measure quantities or to note incidents. It changes nothing else of the
/// method's state, so any number of them may watch one. It is immutable, and keeps what changes in `own`.
class Observer {
 public:
  using Tiles = std::vector<Tile>;

  virtual ~Observer() = default;

  /// The names of those that observe() writes.
  virtual std::vector<std::string> quantities() const { return {}; }
  virtual void start(double /*t0*/, MethodState& /*state*/, Tiles& /*own*/) const {}
  virtual void before_step(const Step& /*step*/, MethodState& /*state*/, Tiles& /*own*/) const {}
  virtual void after_step(const Step& step, MethodState& state, Tiles& own) const = 0;
  /// `measured` has the method's own quantities.
  virtual void observe(double t, const MethodState& state, const Tiles& own, TileIn measured,
                       TileOut out) const;
  /// See Method::formulas_in_time().
  virtual std::vector<Expression> formulas_in_time() const { return {}; }
  /// Whether an error-controlled solver should halt in the middle of each step, and call midway().
  virtual bool wants_midpoint() const { return false; }
  virtual void midway(const Step& /*step*/, MethodState& /*state*/, Tiles& /*own*/) const {}

  /// If it can do without some steps: the number of the first after these that it must see. It is shown
  /// others too, among them each on which a path is the first to have an incident, and the last before
  /// observe().
  virtual std::optional<Index> next_look(Index /*done*/) const { return std::nullopt; }
  virtual const Follower* follower() const { return nullptr; }
};

using Observers = std::vector<std::shared_ptr<const Observer>>;

/// A method with observers, which act in their order. Their quantities follow its own, the hidden ones last.
class Watched : public Method {
 public:
  /// A method that is watched already keeps its observers.
  Watched(std::shared_ptr<const Method> method, Observers observers);

  Outputs outputs() const override { return outputs_; }
  void start(double t0, Index width, MethodState& state) const override;
  void advance(const Step& step, MethodState& state) const override;
  void observe(double t, const MethodState& state, TileOut quantities) const override;

  const Strider* strider() const override {
    // A subclass may have changed the step.
    return typeid(*this) == typeid(Watched) ? strider_.get() : nullptr;
  }
  std::vector<Expression> formulas_in_time() const override;
  const Method& unwatched() const override { return method_->unwatched(); }
  const Sde& sde() const override { return method_->sde(); }
  void write_state(const MethodState& state, TileOut out) const override { method_->write_state(state, out); }
  Tile position(const MethodState& state) const override { return method_->position(state); }
  StateLayout layout() const override { return method_->layout(); }
  bool restate(MethodState& state) const override { return method_->restate(state); }
  const Rule* rule() const override { return method_->rule(); }
  const Integrator* integrator() const override { return method_->integrator(); }
  bool is_continuous() const override { return method_->is_continuous(); }
  bool uses_area() const override { return method_->uses_area(); }
  double extra_memory() const override { return method_->extra_memory(); }
  bool follows_sde() const override { return method_->follows_sde(); }

 protected:
  void start_observers(double t0, MethodState& state) const;

 private:
  std::shared_ptr<const Method> method_;
  Observers observers_;
  Outputs outputs_;
  Index own_quantities_;
  std::vector<std::vector<Index>> columns_;  // of each observer's quantities
  bool halts_midway_;
  std::shared_ptr<const Strider> strider_;
};

inline std::shared_ptr<const Method> watch(std::shared_ptr<const Method> method, Observers observers) {
  return std::make_shared<Watched>(std::move(method), std::move(observers));
}

}  // namespace mirrorflow
