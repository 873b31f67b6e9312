#pragma once

namespace mirrorflow {

const char* version();

/// The version of the result files and of checkpoints. It changes only if an older reader would misread them.
inline constexpr int format_version = 1;

}  // namespace mirrorflow
