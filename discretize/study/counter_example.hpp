#pragma once

#include <mirrorflow/discretize/study/outcome.hpp>

namespace mirrorflow {

/// The name under which the counter-example of the method with this number is saved, if it has one.
std::optional<std::string> counter_example_file(const Outcome& outcome, std::size_t method);

/// A study of that method alone, on whose own run `verify` finds the claim violated.
Study counter_example_study(const Outcome& outcome, std::size_t method);

}  // namespace mirrorflow
