#include <mirrorflow/apps/output/version.hpp>

namespace mirrorflow {

const char* version() { return MIRRORFLOW_VERSION; }

}  // namespace mirrorflow
