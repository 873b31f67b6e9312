// toml++ 3.3 asserts things that a malformed table header makes false, just before it reports the error.
// A debug build would abort there and Clang would assume them in a release build, so they are turned off.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#define TOML_IMPLEMENTATION
#include <mirrorflow/apps/experiment/toml.hpp>
