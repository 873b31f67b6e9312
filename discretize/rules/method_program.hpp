#pragma once

#include <mirrorflow/discretize/rules/step_weights.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/sde/method.hpp>

namespace mirrorflow {

class SparseSteps;

/// A method's rule, made ready to run. Beside the states it keeps the last query point and, for a
/// method with a dual point, what the ledger reads.
class MethodProgram {
 public:
  explicit MethodProgram(const MethodRule& written);

  const Rule& rule() const { return rule_; }
  /// If so the query point is not stored again.
  bool query_is_point() const { return query_is_point_; }
  TileIn query(const MethodState& state) const { return state[query_]; }

  void start(Index width, MethodState& state) const;
  /// See Method::restate().
  bool restate(MethodState& state) const;
  /// It works out the weights itself if it needs them and gets none.
  void advance(const Step& step, MethodState& state, const StepWeights* weights = nullptr) const;
  const Strider* strider() const { return strider_.get(); }

 private:
  Program::Frame frame_of(MethodState& state) const;

  std::shared_ptr<const MirrorFlow> flow_;
  Rule rule_;
  Expression query_;
  bool query_is_point_ = false;
  bool reads_weights_ = false;
  Expression gradients_;  // that a path needs in a step: a constant, or the state that adds them up
  std::vector<std::pair<Index, std::string>> positives_;
  std::vector<Index> columns_;  // of each tile
  Index numbers_ = 0;
  Program start_;    // of the rule's states
  Program restate_;  // the others, from those
  Program update_;
  std::shared_ptr<const SparseSteps> sparse_;
  std::shared_ptr<const Strider> strider_;
};

}  // namespace mirrorflow
