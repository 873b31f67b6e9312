#pragma once

namespace mirrorflow {

/// For loops that may run for over a tenth of a second outside a run's rounds. It throws if the program that
/// called the library has asked it to stop.
void stop_if_interrupted();

}  // namespace mirrorflow
