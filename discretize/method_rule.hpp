#pragma once

#include <mirrorflow/lib/formula/rule.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>

#include <deque>

namespace mirrorflow {

/// Where a method of a flow keeps its state: the numbers of the tiles in its MethodState.
enum SchemeTile : std::uint8_t {
  point_and_dual_tile,  ///< x, and then y if it has one
  own_tile,             ///< a rule's other states
  query_tile,
  mirror_tile,
  gradient_tile,
  query_dual_tile,
  point_dual_tile,
  dual_error_tile,
  scheme_tiles,
  noise_input = scheme_tiles,  ///< no state: where a rule reads the step's noise
};

inline constexpr std::array step_number_names{"t",      "k", "dt", "theta", "a", "A",
                                              "A_next", "S", "ds", "M",     "s"};

/// A scheme's step and allowance, for those who read them. An implicit step reads `next_mirror_input()`.
struct WrittenScheme {
  Rule rule;
  std::optional<Expression> allowance{};
  Expression is_theorem = 1;
};

/// Stands for the mirror image of the y that the step is to give.
inline Expression next_mirror_input(Index size) { return Expression::input({mirror_tile, 0}, size); }

/// One step of a discrete method on a flow's problem and noise, as it is being written. x, y and each state
/// start as their old values. Assign to them in order: what they are at the end is the next state.
class MethodRule {
 public:
  MethodRule(std::shared_ptr<const MirrorFlow> flow, bool has_dual);
  MethodRule(const MethodRule&) = delete;

  const MirrorFlow& flow() const { return *flow_; }

  /// One of step_number_names: the step's time, number and length, or what the flow derives for it.
  static Expression number(std::string_view name);
  const Expression t = number("t");
  const Expression k = number("k");
  const Expression theta = number("theta");
  const Expression mu;  ///< the flow's
  Expression smoothness() const { return Expression::parameter("L", flow_->problem().smoothness()); }

  Expression x;  ///< the point that is reported; it starts at x0
  Expression y;  ///< the flow's dual point; a baseline has none
  /// Another state, with the shape of its start.
  Expression& state(const std::string& name, const Expression& start);
  /// The same for a number that all paths share, and so may depend on none of them.
  Expression& shared_state(const std::string& name, double start);

  /// G(p): the gradient with this step's noise.
  Expression noisy_gradient(const Expression& p);
  Expression mirror(const Expression& v) const { return flow_->oracles().mirror(v); }
  Expression dual(const Expression& point) const { return flow_->oracles().dual(point); }
  Expression x0() const { return flow_->oracles().start(); }
  /// The value, which all paths must share. A run is refused at a step where it is not positive and finite.
  Expression positive(const Expression& value, std::string what);

  /// (1 - theta) x + theta v.
  Expression mix(const Expression& v) const { return x + theta * (v - x); }
  /// (S y + mu a grad h(p) - a G(p)) / (S + mu a + [anchored] ds).
  Expression dual_step(const Expression& p);

  /// An allowance is read after the step. Beside the new states it may use these: p, G(p) and G(p) - grad
  /// f(p).
  const Expression last_query;
  const Expression last_gradient;
  const Expression last_noise;
  /// The most by which the remainder may exceed the dissipation, divided by A_next.
  std::optional<Expression> allowance;
  /// 1 on the steps where that holds on every path, and 0 where it does only in the mean.
  Expression is_theorem = 1;
  /// Claims a^2 |vector|^2 / (2S).
  void allow_dual_step(const Expression& vector);
  /// Claims A_next |noise|^2 / (2 (M - L)), a theorem where M > L. Without an L it claims nothing.
  void allow_accelerated_step();

  // As for a Scheme:
  bool needs_acceleration = false;
  bool follows_flow = true;
  bool is_proved = false;

  std::vector<Rule::Statement> statements;

  /// The states, each with what has been assigned to it.
  Rule rule() const;
  WrittenScheme written() const { return {rule(), allowance, is_theorem}; }
  /// Its calls of G, in their order.
  const std::vector<Expression>& gradient_calls() const { return gradient_calls_; }
  const std::vector<std::pair<Expression, std::string>>& positives() const { return positives_; }
  const std::shared_ptr<const MirrorFlow>& shared_flow() const { return flow_; }

 private:
  std::shared_ptr<const MirrorFlow> flow_;
  std::shared_ptr<const TileFunction> noisy_gradient_;
  Rule declared_;
  bool has_dual_;
  std::deque<Expression> own_values_;
  std::vector<Expression> gradient_calls_;
  std::vector<std::pair<Expression, std::string>> positives_;
};

}  // namespace mirrorflow
