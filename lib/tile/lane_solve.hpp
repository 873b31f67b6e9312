#pragma once

#include <mirrorflow/lib/tile.hpp>

namespace mirrorflow {

/// Solves a d x d system in each lane, in place. Entry (i, j) of the matrices is column j * d + i of the
/// tile. It uses Givens rotations, which are stable without pivoting, so all lanes take the same steps.
void solve_in_lanes(TileOut matrices, TileOut right_sides);

}  // namespace mirrorflow
