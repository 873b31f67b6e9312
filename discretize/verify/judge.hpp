#pragma once

#include <mirrorflow/discretize/verification.hpp>
#include <mirrorflow/discretize/verify/exact_trend.hpp>

namespace mirrorflow {

/// The checks of one entry. All that it is given must outlive it.
class Judge {
 public:
  /// `bounds` are the plan's inspections, and those of any longer run.
  Judge(const Plan& plan, std::size_t entry, const Claims& claims, const Resolution& resolution,
        const SavePoints& bounds);

  bool has_checks() const { return claim_ != nullptr || has_ledger_ || claims_.exponent; }
  /// The quantity whose slope is judged; empty if there is none.
  const std::string& rated_quantity() const { return rated_; }
  /// What its observers add to the counted work of a step, as a factor.
  double overhead() const;

  /// Makes the entry keep what the checks need.
  void instrument(Plan& plan) const;
  /// A method of the same kind with the same observers.
  std::shared_ptr<const Method> watched(std::shared_ptr<const Method> method, int level, double t1) const;

  /// The checks that need no more runs, but may take a while. Judges may do this side by side.
  void look_beyond(const MethodResults& results);
  /// Judges the ledger and the claim on the plan's own run.
  void read_books(const MethodResults& results, const Runner& runner);
  /// With the rates of that run or a larger one. For `ends`, see ExponentClaim.
  Verdict verdict(const Plan& plan, const Entry& entry, const MethodResults& results, const Trend* ends,
                  const Runner& runner) const;

 private:
  const Entry& entry() const { return plan_.entries[index_]; }
  const Beginning* beginning() const;
  Evidence evidence(const Plan& plan, const Entry& entry, const MethodResults& results, Book book) const;
  std::vector<std::string> averaged() const;
  bool may_leave_set(const Method& method) const;
  void excuse(const Evidence& evidence, Verdict& verdict) const;

  const Plan& plan_;
  std::size_t index_;
  const Claims& claims_;
  const Resolution& resolution_;
  const SavePoints& bounds_;
  const LyapunovClaim* claim_;
  std::optional<LyapunovClaim> tested_;  // the same, where rounding allows
  bool has_ledger_;
  std::string rated_;

  // What each book showed along the run, and far from it.
  Verdict of_claim_;
  Verdict of_ledger_;
  Verdict far_claim_;
  Verdict far_ledger_;
  std::optional<std::string> failure_at_start_;
  std::optional<ExactTrend> exact_;
};

}  // namespace mirrorflow
