#pragma once

// A state whose noise vanishes at zero, and whose drift does not push it through, keeps its sign: a price, a
// variance or a population. A fixed step can jump across all the same, to where no claim was ever meant.

#include <mirrorflow/sde/sde.hpp>

namespace mirrorflow {

/// After a step from `before` to `after`, sets `beyond` to the sign of each component that is across such a
/// barrier, and to zero for the others. It starts as zeros.
void track_barriers(const Sde& sde, const Step& step, TileIn before, TileIn after, TileOut beyond);

}  // namespace mirrorflow
