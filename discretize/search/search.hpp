// The checks that test a claim far from its run.
#pragma once

#include <mirrorflow/discretize/search/chart.hpp>
#include <mirrorflow/discretize/verify/verdict.hpp>

namespace mirrorflow {

/// `search`: looks for a state of the domain at which the claim fails, and adds it to the verdict. `lowest`
/// is where V is least, if that is known.
void search_claim(const Subject& subject, const Chart& chart, const std::optional<Vector>& lowest,
                  Verdict& verdict);

/// Why a claim under noise fails on the first step of a run, whose state is not random; nothing if it does
/// not.
std::optional<std::string> fails_at_start(const Subject& subject, const Beginning& beginning);

/// What ends the text of a find at this step, in case the user meant a smaller domain.
std::string domain_advice(const Subject& subject, double step);

/// A state in the user's words, as "step 3 (t = 1.5), x = 2".
std::string described_place(const Subject& subject, double step, const MethodState& state);

}  // namespace mirrorflow
