#pragma once

// Tests on the means of a run, shared by the checks of flows and of users' claims.

#include <mirrorflow/discretize/verify/verdict.hpp>
#include <mirrorflow/sde/ensemble.hpp>

namespace mirrorflow {

/// Means need this many paths before Student's t describes them well enough.
inline constexpr Index least_paths_for_means = 16;

/// Whose sums a check reads. One run may keep both.
enum class Book : std::uint8_t { ledger, claim };

/// The hidden quantity under which a book enters one of its sums.
inline std::string entered(Book book, std::string_view sum) {
  return (book == Book::claim ? "_V_" : "_") + std::string(sum);
}

/// One method's results, with what its checks need to know of the run. They read no saved time.
struct Evidence {
  const Plan& plan;
  const Entry& entry;
  const MethodResults& results;
  bool settled = true;  ///< false if no number of substeps was found that makes the means right

  Book book = Book::ledger;

  std::string entered(std::string_view sum) const { return mirrorflow::entered(book, sum); }
  const Statistics& means() const { return results.inspected; }
  double time(std::size_t inspection) const { return plan.inspections[inspection].time; }
  bool is_noisy() const { return entry.method->sde().noise().kind != NoiseKind::none; }
  /// Whether it is an integrator whose error only more substeps control.
  bool has_fixed_steps() const;
  /// Whether paths failed, and all of them through an integrator or an implicit solve.
  bool solver_lost_paths() const;
  /// The inconclusive check to report if the run's numerics leave the means of `quantity` in doubt.
  std::optional<Check> numerical_doubt(const std::string& check_name, const std::string& quantity) const;
  /// The same, or if there are too few paths for a mean.
  std::optional<Check> doubt(const std::string& check_name, const std::string& quantity) const;
  /// This entry alone, with 2^level substeps, up to this inspection.
  Plan rerun(int level, std::size_t last_inspection) const;
};

struct Excess {
  std::size_t inspection;
  double mean;
  double allowed;
};

/// How many standard errors a mean may be off, if so many tests together are to raise a false alarm once in
/// 10,000 runs.
double sampling_threshold(const Evidence& evidence, std::size_t tests);

/// The first inspection at which the mean of `quantity` is above its margin by more than sampling explains.
/// The chance of a false alarm over all of them is set to 1 in 10,000.
std::optional<Excess> first_excess(const Evidence& evidence, const std::string& quantity,
                                   const std::function<double(std::size_t)>& margin);

/// The least excess at the last inspection that it would have found; NaN without noise.
double last_resolution(const Evidence& evidence, const std::string& quantity,
                       const std::function<double(std::size_t)>& margin);

/// Whether the mean of the remainder is integration error. If it is above 1% of the flux, reruns with more
/// substeps tell an error that shrinks from a ledger that is wrong. Their counted work is bounded.
Check integration_balance(const Evidence& evidence, const Runner& runner);

/// The factor by which subtracting the martingale cut the final standard error.
double control_variate_gain(const Evidence& evidence);

/// "path 3 at t = 1.5 (step 12)".
std::string located(const Incident& incident);

/// Where a method's first path failed, and why. It must have one.
std::string first_failure(const MethodResults& results);

}  // namespace mirrorflow
