#pragma once

// Vectorised transcendental functions. Eigen's own are scalar or wrong at the extremes.
// Each is element-wise, and `out` may be the argument.

#include <mirrorflow/lib/tile.hpp>

namespace mirrorflow::tile_math {

/// The doubles in a vector register, as the library was built.
Index vector_lanes();

/// Results below the smallest normal number are zero: denormals would slow everything downstream.
void exp(TileIn x, TileOut out);
void log(TileIn x, TileOut out);
void sin(TileIn x, TileOut out);
void cos(TileIn x, TileOut out);
void tan(TileIn x, TileOut out);
void sinh(TileIn x, TileOut out);
void cosh(TileIn x, TileOut out);
void tanh(TileIn x, TileOut out);
void asin(TileIn x, TileOut out);
void acos(TileIn x, TileOut out);
void atan(TileIn x, TileOut out);
void asinh(TileIn x, TileOut out);
void acosh(TileIn x, TileOut out);
void atanh(TileIn x, TileOut out);
void sqrt(TileIn x, TileOut out);
void pow(TileIn base, TileIn exponent, TileOut out);

}  // namespace mirrorflow::tile_math
