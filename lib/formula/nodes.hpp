#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

namespace mirrorflow {

/// The one node that equals this, for as long as anything holds it. Any thread may ask.
std::shared_ptr<const Node> shared_node(Node node);

}  // namespace mirrorflow
