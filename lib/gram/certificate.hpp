#pragma once

#include <mirrorflow/lib/gram/form.hpp>

#include <string>

namespace mirrorflow::gram {

/// A proof that a form is never positive: a weighted sum of facts exceeds it by a sum of squares.
struct Certificate {
  /// form <= 0, or form = 0.
  struct Fact {
    Form form;
    double weight = 0;
    bool is_equality = false;
    std::string text{};
  };

  Form claim;
  std::vector<Fact> facts{};
};

/// No certificate with more slack than this counts.
inline constexpr double most_slack = 1e-7;

/// The share of its terms by which each coefficient of the claim would have to change for the proof to be
/// exact; infinite for a weight of the wrong sign. It does not depend on the lengths of the symbols, and it
/// shares no code with the solver.
double slack_of(const Certificate& certificate);

/// Makes a certificate of a solver's weights, which are only nearly right, and returns its slack. It zeroes
/// those that are noise, and corrects the others where terms must cancel exactly. `sizes` are the lengths of
/// the symbols, and less slack than `enough` is not worth more terms.
double polish(Certificate& certificate, const std::vector<double>& sizes, double enough = 1e-11);

}  // namespace mirrorflow::gram
