#pragma once

#include <mirrorflow/discretize/rules/step_weights.hpp>
#include <mirrorflow/sde/method.hpp>

namespace mirrorflow {

class Scheme;

/// One step of a scheme on one tile: the state, and the moves that schemes are made of. All work in place.
/// Before, between and after its moves a scheme may write to x and y, and w then follows y.
class SchemeStep {
 public:
  SchemeStep(const MirrorFlow& owner, const Scheme& scheme, const Step& current, MethodState& method_state);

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
  void take();

  /// p = (1 - theta) x + theta w (or w itself, in a flow that asks at w), and G = G(p).
  void ask_at_mix();
  /// The same for a trial value of w, with sigma taken at `noise_point`.
  void ask_at_mix(Mirrored trial, TileIn noise_point);
  /// Its first half: p alone.
  void mix_query(Mirrored trial);
  void mix_point_and_ask() {
    ask_at_mix();
    mix_point();
  }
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

  /// The last query point, wherever it is kept.
  TileIn query() const;
  /// grad h(p). Only where mu > 0 or the scheme says that it needs it.
  TileIn query_dual() const { return query_dual_.cols() > 0 ? TileIn(query_dual_) : query(); }

 private:
  void follow_dual();

  const Scheme& scheme_;
  TileOut point_dual_;  // these two have no columns where they are not needed
  TileOut query_dual_;
  bool query_is_mix_ = false;  // of the current x and w
  bool has_moved_ = false;
};

inline StepNumbers step_numbers(const SchemeStep& step) { return step_numbers(step.step, step.weights); }

}  // namespace mirrorflow
