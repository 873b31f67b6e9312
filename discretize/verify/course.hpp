#pragma once

#include <mirrorflow/discretize/verify/judge.hpp>

namespace mirrorflow {

/// One entry's run as it is extended beyond its plan, by longer paths or more of them.
class Course {
 public:
  /// The run that one more leg would complete.
  struct Leg {
    std::size_t last_bound;
    Index paths;
    double work;
  };

  /// Takes the ends out of `results`. The other arguments must outlive it; `remake` may be empty.
  Course(const Plan& plan, std::size_t entry, MethodResults& results, Judge& judge, const SavePoints& bounds,
         Remaker remake, const Runner& runner);

  /// The verdict so far. `leeway` is what the user allowed, for the advice of a check that is still open.
  Verdict verdict(const Leeway& leeway) const;
  /// Nothing if the verdict needs no more, or if the `work_left` of the leeway does not reach.
  std::optional<Leg> next_leg(const Leeway& leeway, double work_left) const;
  void run(const Leg& leg);
  double spent() const { return spent_; }

 private:
  /// Paths that were begun together.
  struct Cohort {
    Index first_path;
    Index paths;
    MethodResults results{};
  };

  double work_of(std::size_t last_bound, Index paths) const;
  std::optional<Leg> leg_for(const Wish& wish, const Leeway& leeway, double work) const;
  void advance(Cohort& cohort, const Plan& target);
  void judge();

  Plan plan_;  // of all cohorts together, with this entry alone
  Judge& judge_;
  const SavePoints& bounds_;
  Remaker remake_;
  const Runner& runner_;
  MethodResults first_run_;
  Index first_steps_;
  std::vector<Cohort> cohorts_;
  Trend ends_;
  Verdict verdict_;
  double spent_ = 0;
};

/// Whether a run's ends are small enough to keep. If they are not, a longer run starts again.
bool can_keep_ends(const Plan& plan, const Entry& entry);

}  // namespace mirrorflow
