#pragma once

#include "support.hpp"
#include <mirrorflow/apps/files.hpp>

namespace mirrorflow::testing {

/// The method "m", with further keys.
inline std::string typed_rule(const std::vector<std::string>& updates, const std::string& keys = "") {
  return fmt::format("[method.m]\nupdate = ['{}']\n{}\n", fmt::join(updates, "', '"), keys);
}

inline const std::string with_old = "state = { old = 'x0' }\n";

/// Of the first method. What its files promise is checked on their text.
inline Proof proved(const std::string& text, const Settings& settings = {}) {
  const Outcome outcome = job(Command::prove, text, settings);
  const Proof& proof = outcome.proofs.at(outcome.experiment.methods[0].spec.name);
  REQUIRE(proof.files.contains("counter_example") == (proof.decision() == Decision::refuted));
  if (proof.decision() == Decision::refuted)
    CHECK(verified(study_text(proof.files.at("counter_example"))).status() == violated);
  if (proof.files.contains("worst_case") &&
      outcome.experiment.resolved.prove.measure.spelling() == "\"gap(x)\"")
    CHECK(last(simulate(study_text(proof.files.at("worst_case"))), "gap").mean ==
          doctest::Approx(proof.attained).epsilon(1e-9).scale(0));
  CHECK(!(proof.attained > proof.worst_case * (1 + 1e-9)));
  CHECK(std::ranges::all_of(proof.certificates, [](const proof::Checked& own) { return own.slack <= 1e-7; }));
  return proof;
}

inline void check_decision(const Proof& proof, Decision expected,
                           const std::vector<std::string>& words = {}) {
  REQUIRE(!proof.claims.empty());
  CHECK_MESSAGE(proof.decision() == expected, to_string(proof.decision()), ": ", proof.claims[0].detail);
  check_mentions(proof.claims[0].detail + proof.claims[0].covers, words);
}

inline void check_found_energy(const Proof& proof) {
  REQUIRE(proof.files.contains("energy"));
  check_decision(proved(study_text(proof.files.at("energy"))), Decision::certified);
}

}  // namespace mirrorflow::testing
