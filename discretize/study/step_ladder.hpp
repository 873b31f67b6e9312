// What each halving of a method's step changes at t1, gathered over any number of runs.
#pragma once

#include <mirrorflow/discretize/study/order_fit.hpp>
#include <mirrorflow/sde/ensemble.hpp>

namespace mirrorflow {

enum class ErrorKind : std::uint8_t { strong, weak };

/// Rung k compares 2^k substeps with twice as many, on one Brownian path. No solution enters, so neither
/// does its error or its cost.
class StepLadder {
 public:
  struct Rung {
    Moments change;
    Vector group_sums = Vector::Zero(path_groups);
    Vector group_counts = Vector::Zero(path_groups);
    Index paths = 0;  ///< with those that failed
  };

  /// `plan` gives the grid and the seed. A weak ladder under noise averages over antithetic paths, and
  /// subtracts the method's `control_quantity` if it has one.
  StepLadder(const Entry& studied, const Plan& plan, ErrorKind kind, std::string weak_quantity);

  /// Has an entry of another plan gather its rung, against the entry with twice its substeps.
  void attach(Plan& plan, std::size_t coarse, std::size_t fine) const;
  /// Takes in what such an entry gathered.
  void absorb(int level, const MethodResults& coarse, Index paths);
  /// Runs paths that it has not seen yet on the rungs from `first` to `last`.
  void add_paths(int first, int last, Index paths, const Runner& runner);
  /// The counted work of that.
  double work(int first, int last, Index paths) const;

  /// Of the rungs from `first` on. Nothing is known better than to `rounding`.
  Changes changes(int first, double rounding) const;
  /// On smooth coefficients, unless terms cancel. A scheme is taken to be like Euler's rule.
  double usual_order() const;
  bool is_integrator() const { return either_side_[0]->integrator() != nullptr; }
  const std::map<int, Rung>& rungs() const { return rungs_; }
  bool is_noisy() const { return either_side_[0]->sde().noise().kind != NoiseKind::none; }
  ErrorKind kind() const { return kind_; }
  double step_size(int level) const { return std::ldexp(plan_.grid.step_size, -level); }
  /// Not all of them on every rung.
  Index paths() const { return plan_.first_path; }

 private:
  bool is_controlled() const;
  std::string change_name() const { return kind_ == ErrorKind::strong ? "_strong_change" : "_weak_change"; }
  void attach(Plan& plan, const std::vector<std::size_t>& coarse, const std::vector<std::size_t>& fine) const;
  Plan plan_of(int first, int last, Index paths) const;

  std::string name_;
  ErrorKind kind_;
  std::string weak_quantity_;
  Plan plan_;                                               // without entries; its first path is the next one
  std::vector<std::shared_ptr<const Method>> either_side_;  // the method, and its antithetic copy
  std::vector<std::shared_ptr<const Method>> fine_side_;    // copies for the shorter step alone
  std::map<int, Rung> rungs_;
};

}  // namespace mirrorflow
