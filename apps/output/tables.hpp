#pragma once

#include <mirrorflow/discretize/study/outcome.hpp>

namespace mirrorflow {

/// A table for people: on the terminal and in the report.
struct Table {
  std::string title;
  std::vector<std::vector<std::string>> rows;  ///< the first is the header

  /// With aligned columns.
  std::string text() const;
};

/// The quantity that sums up a run: the gap, or else the first.
std::string headline_quantity(const Results& results);

/// "0.0123 ± 0.0004", or "-" if no path has a value.
std::string mean_text(const Moments& moments);

/// Each method at the last saved time.
Table result_table(const Outcome& outcome);
Table verdict_table(const Outcome& outcome);
/// Each check with its reason; with `only_doubts`, those that are violated or inconclusive.
Table check_table(const Outcome& outcome, bool only_doubts);
/// Sentences that go with the verdicts: how far runs were extended, and what "holds" gives and does not.
std::vector<std::string> verdict_remarks(const Outcome& outcome);
Table order_table(const OrderStudy& study);
Table reach_table(const Outcome& outcome);
Table settings_table(const Outcome& outcome);

/// What the command line prints.
std::string printed_results(const Outcome& outcome);

/// The user's, or a few powers of ten below the first gap. None for a run without a gap.
std::vector<double> target_gaps(const Outcome& outcome);

/// For one path. NaN if the gap is not reached.
struct Cost {
  double gradient_calls = not_a_number;
  double seconds = not_a_number;
};

/// Up to the first saved time at which the mean gap is at most `gap`, at the run's mean cost of a step.
Cost cost_to_reach(const Outcome& outcome, const MethodResults& method, double gap);

}  // namespace mirrorflow
