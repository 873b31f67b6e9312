#pragma once

#include "support.hpp"

namespace mirrorflow::testing {

/// Of an experiment with one method.
inline Verdict verdict_of(const std::string& text, const Settings& settings = {}) {
  return verified(text, settings).verdicts.begin()->second;
}

/// Every method has a verdict, and every check holds. Only those named, as "method check", must instead say
/// that they do not apply.
inline void check_all_hold(const Outcome& outcome, const std::vector<std::string>& not_applicable = {}) {
  CHECK(outcome.verdicts.size() == outcome.results.methods.size());
  for (const auto& entry : outcome.verdicts) {
    CHECK_MESSAGE(!entry.second.checks.empty(), entry.first);
    for (const Check& check : entry.second.checks) {
      const std::string title = entry.first + " " + check.name;
      // The ledger is searched only where its inequality is claimed on every step.
      if (check.name.ends_with("search") && check.status == Status::not_applicable &&
          !outcome.experiment.claims.energies.contains(entry.first))
        continue;
      const Status expected =
          std::ranges::count(not_applicable, title) > 0 ? Status::not_applicable : Status::holds;
      CHECK_MESSAGE(check.status == expected, title, ": ", check.detail);
    }
  }
}

inline void check_status(const Check& check, Status expected, const std::vector<std::string>& words = {}) {
  CHECK_MESSAGE(check.status == expected, check.name, ": ", check.detail);
  check_mentions(check.detail, words);
}

inline void check_violated(const Check& check, const std::vector<std::string>& words = {}) {
  check_status(check, Status::violated, words);
}

/// All that the verdicts say.
inline std::string verdicts_text(const Outcome& outcome) {
  std::string text;
  for (const auto& [method, verdict] : outcome.verdicts) {
    for (const Check& check : verdict.checks)
      text += fmt::format("{} {} {}: {}\n", method, check.name, to_string(check.status), check.detail);
    if (verdict.exponent) text += fmt::format("{}\n", verdict.exponent->measured.fitted);
  }
  return text;
}

}  // namespace mirrorflow::testing
