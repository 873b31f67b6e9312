#include <mirrorflow/lib/interrupt.hpp>

namespace mirrorflow {

void stop_if_interrupted() {}

}  // namespace mirrorflow
