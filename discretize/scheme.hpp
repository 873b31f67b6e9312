#pragma once

#include <mirrorflow/discretize/moves/scheme_step.hpp>

#include <typeinfo>

namespace mirrorflow {

/// The most that the proof lets the remainder exceed the dissipation by on one step, divided by A+.
struct Allowance {
  Lanes amount;            ///< empty if the scheme claims none; the ledger then books what the step needed
  bool is_theorem = true;  ///< whether that holds on every path, and not just in the mean
};

/// A discretization of any flow, written as code on tiles. It reads the flow only through a SchemeStep. See
/// derived_scheme() for one that is a rule.
class Scheme {
 public:
  virtual ~Scheme() = default;

  virtual void advance(SchemeStep& step) const = 0;
  /// After advance(); `noise` is G - grad f(p).
  virtual Allowance allowance(const SchemeStep& /*step*/, TileIn /*noise*/) const { return {}; }

  virtual bool needs_acceleration() const { return false; }
  virtual bool needs_query_dual() const { return false; }
  /// Whether p depends on the step's own noise, which biases the error of a mini-batch.
  virtual bool is_implicit() const { return false; }

  /// False if it has constants of its own that the flow does not know.
  virtual bool follows_flow() const { return true; }

  /// Tiles of its own, which follow the scheme_tiles.
  virtual void start(double /*t0*/, MethodState& /*state*/) const {}
  /// See Method::restate(). By default it can if it keeps nothing of its own.
  virtual bool restate(MethodState& state) const {
    return state.tiles.size() == scheme_tiles && state.tiles[own_tile].size() == 0 && state.numbers.empty();
  }
  /// Whether x, y and one query point tell its whole step, as the ledger needs.
  virtual bool fits_ledger() const { return true; }
  /// False if it leaves y alone, and so has no energy.
  virtual bool moves_dual() const { return true; }
  /// True if it changes the state only through the moves of SchemeStep, which may then take short cuts.
  virtual bool uses_only_moves() const { return false; }
  /// Whether x stays in the set and the flow's theory covers it, so that a failure lies with the constants.
  virtual bool is_proved() const { return uses_only_moves(); }
  /// Whether it is known to treat all directions alike, and so may run on a rotated problem.
  virtual bool allows_rotation() const { return false; }

  /// The scheme that runs in its place on this flow; null if it runs itself. It may refuse the flow.
  virtual std::shared_ptr<const Scheme> for_flow(const std::shared_ptr<const MirrorFlow>& /*flow*/) const {
    return nullptr;
  }
  /// Its step as a graph; null if that is code.
  virtual const Rule* rule() const { return nullptr; }
  /// The same with its allowance, even if code solves for the step; nothing if the step is only code.
  virtual std::optional<WrittenScheme> written(const std::shared_ptr<const MirrorFlow>& /*flow*/) const {
    return std::nullopt;
  }
  /// See Method::strider().
  virtual const Strider* strider() const { return nullptr; }
  /// The last query point.
  virtual TileIn query(const MethodState& state) const { return state.tiles[query_tile]; }
};

/// A scheme whose step `write` gives as a rule, for whichever flow it is to discretize.
std::shared_ptr<const Scheme> derived_scheme(std::function<void(MethodRule&)> write);

std::shared_ptr<const Scheme> implicit_scheme();
std::shared_ptr<const Scheme> hybrid_scheme();
std::shared_ptr<const Scheme> averaged_scheme();
/// `inverse_step` is a formula in t and k that replaces the derived M.
std::shared_ptr<const Scheme> three_sequence_scheme(
    const std::optional<Expression>& inverse_step = std::nullopt);

/// a^2 |vector|^2 / (2S).
Allowance dual_step_allowance(const SchemeStep& step, TileIn vector);

/// A+ |noise|^2 / (2 (M - L)), a theorem if M > L; else zero.
Allowance accelerated_allowance(const SchemeStep& step, TileIn noise);

/// A flow and a scheme as a method.
class Discretization : public Method {
 public:
  Discretization(std::shared_ptr<const MirrorFlow> flow, std::shared_ptr<const Scheme> scheme);

  const Sde& sde() const override { return *flow_; }
  void start(double t0, Index width, MethodState& state) const override;
  bool restate(MethodState& state) const override;
  void advance(const Step& step, MethodState& state) const override;
  const Strider* strider() const override {
    // A subclass may have changed the step.
    return typeid(*this) == typeid(Discretization) ? scheme_->strider() : nullptr;
  }
  Outputs outputs() const override;
  void observe(double t, const MethodState& state, TileOut quantities) const override;
  void write_state(const MethodState& state, TileOut out) const override;
  Tile position(const MethodState& state) const override { return flow_->position(state.tiles[0]); }

  bool follows_sde() const override { return scheme_->follows_flow(); }
  StateLayout layout() const override { return rule() != nullptr ? rule()->layout() : flow_->layout(); }
  const Rule* rule() const override { return scheme_->rule(); }
  bool allows_rotation() const override { return scheme_->allows_rotation(); }

  const MirrorFlow& flow() const { return *flow_; }
  const Scheme& scheme() const { return *scheme_; }

 private:
  std::shared_ptr<const MirrorFlow> flow_;
  std::shared_ptr<const Scheme> scheme_;
};

/// Null unless the method is a Discretization, watched or not.
const Scheme* scheme_of(const Method& method);

inline std::shared_ptr<const Method> discretize(std::shared_ptr<const MirrorFlow> flow,
                                                std::shared_ptr<const Scheme> scheme) {
  return std::make_shared<Discretization>(std::move(flow), std::move(scheme));
}

}  // namespace mirrorflow
