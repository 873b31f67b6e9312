#pragma once

#include <mirrorflow/lib/formula/rule.hpp>

namespace mirrorflow {

/// The rule with each call that has a definition replaced by that. It is for running: the tags are gone.
Rule with_definitions(Rule rule);

}  // namespace mirrorflow
