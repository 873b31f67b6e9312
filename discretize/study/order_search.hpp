// Decides one order of one method, with more paths and other steps if it may.
#pragma once

#include <mirrorflow/discretize/order_study.hpp>
#include <mirrorflow/discretize/study/step_ladder.hpp>

namespace mirrorflow {

/// What the solution shows of the quantity whose error is studied.
struct SolutionScale {
  double size = 0;
  double deviation = 0;
  double failed_share = 0;  ///< of the paths
};

class OrderSearch {
 public:
  /// `first_work` is that of the paths that the ladder has.
  OrderSearch(StepLadder ladder, SolutionScale scale, double first_work);

  /// Whether more work is wanted, and have not been refused.
  bool is_open() const;
  /// Adds about as much work again as it has had, and takes that from `budget`.
  void extend(double& budget, const Runner& runner);
  double work() const { return work_; }
  void give_up() { is_spent_ = true; }
  /// Whether there are enough paths to tell their sampling error.
  bool knows_its_noise() const { return !ladder_.is_noisy() || ladder_.paths() >= 8; }

  /// Nothing where the changes tell too little. The interval reaches to the method's usual order unless that
  /// is ruled out.
  Estimate order() const;
  /// Why steps were left out or the order is not decided, and what would decide it.
  std::string note(const Leeway& leeway) const;
  OrderEvidence evidence() const;

 private:
  void refit();
  int last_rung() const { return ladder_.rungs().rbegin()->first; }
  double rounding() const { return 1e-12 * scale_.size; }
  double width() const { return order_.high - order_.low; }
  /// How far the usual order lies outside the fit's interval; zero or less inside it.
  double gap_to_usual() const;
  /// How many times too wide the fit's interval is to decide the order.
  double excess_width() const;
  bool is_decided() const { return excess_width() <= 1; }
  bool usual_may_be_hidden() const;
  bool is_near_rounding() const;
  bool is_exact() const;
  /// Of the change at the longest step.
  double first_bound() const;
  void add_step(double& budget, const Runner& runner);
  int rung_to_measure(double work) const;
  Index paths_for(int last, double work) const;
  int first_rung_below(int last) const;
  std::string advice(const Leeway& leeway) const;

  StepLadder ladder_;
  SolutionScale scale_;
  double work_;
  bool is_spent_ = false;
  bool is_stalled_ = false;  // the changes do not fall
  int first_stable_ = 0;
  Changes changes_;
  Estimate order_;
};

/// Extends the open ones in turn, the one with the least work first, until none is open.
void extend_searches(std::span<OrderSearch> searches, double budget, const Runner& runner);

}  // namespace mirrorflow
