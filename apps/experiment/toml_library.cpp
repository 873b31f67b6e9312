#define TOML_IMPLEMENTATION
#include <mirrorflow/apps/experiment/toml.hpp>
