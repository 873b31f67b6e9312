#pragma once

#include <mirrorflow/sde/method.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>

namespace mirrorflow {

/// The flow's weights on one step from t to t+, divided by A+ so that exponential weights do not overflow.
struct StepWeights {
  StepWeights(const MirrorFlow& flow, const Step& step);

  Weights next;           ///< at t+, as the flow gives them
  double theta;           ///< a/A+, with a = A+ - A
  double kept;            ///< A/A+
  double stiffness;       ///< S/A+
  double next_stiffness;  ///< S+/A+
  double shrink;          ///< (s+ - s)/A+
  double divisor;         ///< (S + mu a + [anchored] (s+ - s))/A+

  /// M = S A+/a^2.
  double inverse_step() const { return stiffness / (theta * theta); }
};

/// The tiles of a scheme's MethodState.
enum SchemeTile : std::uint8_t {
  point_and_dual_tile,
  mirror_tile,
  query_tile,
  gradient_tile,
  point_dual_tile,
  query_dual_tile,
  scheme_tiles
};

class Scheme;

/// One step of a scheme on one tile: the state, and the moves that schemes are made of. All work in place.
/// Before, between and after its moves a scheme may write to x and y, and w then follows y.
class SchemeStep {
 public:
  SchemeStep(const MirrorFlow& owner, const Step& current, MethodState& method_state);

  const MirrorFlow& flow;
  const Step& step;
  MethodState& state;
  const StepWeights weights;
  TileOut x;
  TileOut y;
  TileOut w;         ///< the mirror image of y
  TileOut p;         ///< room for the query point
  TileOut gradient;  ///< G, the noisy gradient there

  /// Lets the scheme make its step.
  void take(const Scheme& scheme);

  /// p = (1 - theta) x + theta w (or w itself, in a flow that asks at w), and G = G(p).
  void ask_at_mix();
  /// The same for a trial value of w, with sigma taken at `noise_point`.
  void ask_at_mix(Mirrored trial, TileIn noise_point);
  /// Its first half: p alone.
  void mix_query(Mirrored trial);
  /// ask_at_mix() and mix_point() together, without a copy where p is then x.
  void mix_point_and_ask();
  /// p = point, and G = G(p).
  void ask_at(TileIn point);

  /// y = (S y + mu a grad h(p) - a G) / (S + mu a + [anchored] (s+ - s)), and w follows.
  void dual_step();
  /// What dual_step() would make y.
  void dual_target(TileOut out) const;

  /// x = (1 - theta) x + theta w.
  void mix_point();
  /// x = the mirror image of grad h(p) - length G.
  void descend_from_query(double length);

  /// For a scheme that wrote p and G itself.
  void note_query(bool point_is_query);

  /// The last query point, wherever it is kept.
  TileIn query() const { return query_is_kept_in_point(state) ? x : p; }
  static bool query_is_kept_in_point(const MethodState& of) { return of.numbers[0] != 0; }
  /// grad h(p). Only where mu > 0 or the scheme says that it needs it.
  TileIn query_dual() const;
  bool point_is_query() const { return point_is_query_ && (!by_hand_ || (x == query()).all()); }
  bool noise_was_at_query() const { return noise_was_at_query_; }

  /// How far a solver left y from its equation; zero for explicit schemes.
  Lanes dual_error;

 private:
  void follow_dual();

  TileOut point_dual_;  // these two have no columns where they are not needed
  TileOut query_dual_;
  mutable bool query_dual_is_owed_ = false;  // p tells it, so it waits until someone asks
  bool query_is_mix_ = false;                // of the current x and w
  bool point_is_query_ = false;
  bool by_hand_ = false;  // the scheme may write to the state, so what a move left may be gone
  bool may_write_dual_ = false;
  bool has_moved_ = false;
  bool noise_was_at_query_ = true;
};

inline constexpr std::array step_number_names{"t",      "k", "dt", "theta", "a", "A",
                                              "A_next", "S", "ds", "M",     "s"};

/// The numbers that a user's own update may read. A, a, S, s and ds share a scale that is 1 until they would
/// overflow, so their ratios are always right.
std::array<double, step_number_names.size()> step_numbers(const SchemeStep& step);

}  // namespace mirrorflow
