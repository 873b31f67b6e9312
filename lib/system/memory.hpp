#pragma once

#include <string_view>

namespace mirrorflow {

/// Refuses, before anything is allocated, work whose doubles would take over half of the memory that the
/// process may use.
void check_memory(double doubles, std::string_view what, std::string_view remedy);

}  // namespace mirrorflow
