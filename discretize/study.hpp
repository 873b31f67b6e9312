#pragma once

// All that an experiment file can ask for, from C++: run(resolve(study, Command::compare)).

#include <mirrorflow/discretize/study/description.hpp>
#include <mirrorflow/discretize/study/experiment.hpp>
#include <mirrorflow/discretize/study/outcome.hpp>
