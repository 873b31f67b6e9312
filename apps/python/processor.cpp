// A module of its own, so that the package can ask before it loads any code that needs wide vectors.

#include <nanobind/nanobind.h>

namespace {

/// The x86-64 level that this processor and its operating system support.
int level() {
#if defined(__x86_64__)
  if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
        __builtin_cpu_supports("bmi2")))
    return 1;
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                    __builtin_cpu_supports("avx512vl");
  return wide ? 4 : 3;
#else
  return 1;
#endif
}

}  // namespace

NB_MODULE(_processor, module) { module.def("level", level); }
