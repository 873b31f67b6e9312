#pragma once

#include <mirrorflow/discretize/prove/unknown_problem.hpp>
#include <mirrorflow/lib/gram/certificate.hpp>

namespace mirrorflow::proof {

/// A certificate that has been rechecked, with what a reader needs.
struct Checked {
  gram::Certificate certificate;  ///< only the facts that have a weight
  std::vector<std::string> symbols;
  double slack = 0;
  std::string subject{};
  std::optional<double> when{};  ///< k or t; nothing if it holds for all
};

/// Of a polished certificate whose facts are the premises in `used`.
Checked checked(gram::Certificate certificate, const std::vector<Premise>& premises,
                const std::vector<std::size_t>& used, const Symbols& symbols);

struct Answer {
  std::optional<Checked> proof{};
  /// Where the form is positive, if the solver saw that. With neither, rounding hid the answer.
  std::optional<gram::GramMatrix> example{};
  std::vector<double> sizes{};
};

/// Decides whether forms are never positive. It tries first what served for the last one, since a claim's
/// steps have much the same proof.
class Decider {
 public:
  /// With `shortens` it drops the premises that a proof can do without.
  explicit Decider(bool shortens = false) : shortens_(shortens) {}

  Answer decide(const Form& excess, UnknownProblem& problem);

 private:
  bool shortens_;
  std::vector<std::size_t> used_;
  std::size_t premises_ = 0;
  std::vector<double> sizes_;
  std::size_t solved_afresh_ = 0;
};

}  // namespace mirrorflow::proof
