cmake_minimum_required(VERSION 4.4)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(mirrorflow VERSION ${version} LANGUAGES CXX)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "mirrorflow needs GCC 16 or later, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Set CXX to a newer compiler, and delete ${CMAKE_BINARY_DIR}/CMakeCache.txt.")
endif()

option(MIRRORFLOW_PORTABLE "Build for any processor of this architecture, not for the local one" OFF)
option(MIRRORFLOW_PROGRAM "Build the command line" ${PROJECT_IS_TOP_LEVEL})
option(MIRRORFLOW_MPI "Build mirrorflow-mpi, if MPI is found" ON)
option(MIRRORFLOW_PYTHON "Build the Python module" OFF)
option(MIRRORFLOW_TESTS "Build the tests, examples and benchmarks" OFF)
option(MIRRORFLOW_ALL_COLD "Compile each layer cheaply and as one unit, for checks that need no speed" OFF)
option(MIRRORFLOW_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Not by a range of versions: the package of Eigen 3.4 rejects one that reaches to 5.
find_package(Eigen3 REQUIRED NO_MODULE)
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "mirrorflow needs Eigen 3.4 or later; ${Eigen3_DIR} has ${Eigen3_VERSION}")
endif()
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(TBB REQUIRED)
# By its header: Debian's CMake package for xsimd asks to link a library that does not exist.
find_path(XSIMD_INCLUDE xsimd/xsimd.hpp REQUIRED)
include(GNUInstallDirs)

if(MIRRORFLOW_PORTABLE AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(wider_engines ON)
endif()
set(optimised "$<OR:$<CONFIG:>,$<CONFIG:Release>>")
set(cheaply "$<${optimised}:-O1>")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # These passes take a sixth of the time, and gain little outside loops. Without them GCC cannot see that a vector
  # which is assigned a list stays in bounds.
  list(APPEND cheaply -fno-inline-functions-called-once -fno-tree-pta -fno-tree-dominator-opts -fno-thread-jumps
       -fno-ipa-modref -fno-dse -fno-forward-propagate -fno-shrink-wrap -Wno-array-bounds)
  # GCC fuses multiplications and additions only with this, and copies of one inline function must agree.
  if(NOT wider_engines)
    list(APPEND cheaply -fexpensive-optimizations)
  endif()
endif()

# The flags of the project's own code.
function(mirrorflow_compile_options target)
  target_compile_options(${target} PRIVATE -Wno-psabi -fno-math-errno -fno-semantic-interposition -ffp-contract=fast
                                           "$<$<CONFIG:>:-O3;-DNDEBUG>")
  # pip shows no warnings, so it need not wait for them.
  if(NOT SKBUILD)
    target_compile_options(${target} PRIVATE -Wall -Wextra)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # False alarms that come and go with inlining: in Eigen's arrays of fixed capacity, and in moved vectors.
    target_compile_options(${target} PRIVATE -Wno-maybe-uninitialized -Wno-free-nonheap-object)
    # GCC takes a source file that is compiled together with others for a header.
    target_compile_options(${target} PRIVATE -Wno-subobject-linkage)
  endif()
  if(NOT MIRRORFLOW_PORTABLE)
    target_compile_options(${target} PRIVATE -march=native)
  endif()
  if(MIRRORFLOW_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# Every user of the library must align Eigen's arrays alike, whatever processor it is built for.
set(alignment EIGEN_MAX_ALIGN_BYTES=64 EIGEN_MAX_STATIC_ALIGN_BYTES=64)

# Not with Clang, so that the lint finds an include that is missing.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  file(CONFIGURE OUTPUT common_headers.cpp CONTENT "")
  add_library(mirrorflow_common_headers OBJECT ${PROJECT_BINARY_DIR}/common_headers.cpp)
  target_compile_features(mirrorflow_common_headers PRIVATE cxx_std_23)
  target_compile_definitions(mirrorflow_common_headers PRIVATE ${alignment})
  target_link_libraries(mirrorflow_common_headers PRIVATE Eigen3::Eigen fmt::fmt)
  mirrorflow_compile_options(mirrorflow_common_headers)
  target_compile_options(mirrorflow_common_headers PRIVATE ${cheaply})
  target_precompile_headers(mirrorflow_common_headers PRIVATE <Eigen/Core> <fmt/format.h> <fmt/ranges.h> <algorithm>
                            <chrono> <filesystem> <fstream> <functional> <map> <memory> <mutex> <numeric> <optional>
                            <set> <span> <unordered_map> <variant>)
endif()

# Only for cold code: whatever its own flags say, GCC optimises a unit as it did the precompiled headers.
function(mirrorflow_reuse_headers target)
  if(TARGET mirrorflow_common_headers)
    target_precompile_headers(${target} REUSE_FROM mirrorflow_common_headers)
    # A program would otherwise get -fPIE, which does not match.
    target_compile_options(${target} PRIVATE -fPIC)
  endif()
endfunction()

# Hot code passes over a tile on every step. It is all that is not listed here, and the Python package builds it for
# each processor. Warm code works on large inputs once, passes a step on or waits for memory. Cold code does little
# work. A later list goes before an earlier one.
set(cold_code
    lib/formula/[a-z_]*.cpp lib/formula/backends/loop_source lib/formula/passes/ lib/linalg/fixed_blocking
    lib/objectives/formula_objective lib/system/ lib/tile/fits
    sde/accuracy/ sde/flow/flow_defaults sde/flow/flow_description sde/integrators/inlined_equation sde/model/outputs
    sde/model/watched_strider sde/run/pace sde/run/plan sde/run/time_grid
    discretize/kinds/ discretize/observers/discrete_claim discretize/rules/baseline discretize/rules/formula_scheme
    discretize/rules/method_rule discretize/search/ discretize/study/ discretize/verify/
    apps/ tests/)
set(warm_code
    lib/data/factored_vectors lib/formula/backends/native_loop lib/geometries/hull lib/gram/ lib/linalg/decompositions
    lib/objectives/curvature_bound lib/objectives/envelope lib/objectives/least_squares
    lib/objectives/linear_model_constants lib/objectives/objective lib/optimum/ lib/tile/tile.cpp
    sde/accuracy/discrepancy sde/accuracy/linear_moments sde/accuracy/modes sde/flow/schedule
    sde/integrators/error_controlled sde/integrators/explicit_integrator sde/integrators/integrator
    sde/integrators/rosenbrock sde/model/compiled_strider sde/model/formula_sde sde/model/observer
    sde/model/rule_observer sde/noise/brownian_path sde/noise/noise_source sde/run/cut_steps sde/run/ensemble
    sde/run/results sde/run/tile_run
    discretize/moves/scheme.cpp discretize/observers/barriers discretize/observers/generator
    discretize/observers/path_watchers discretize/observers/premises discretize/observers/window_means
    discretize/rules/method_program discretize/rules/rule_scheme discretize/rules/sparse_steps
    discretize/rules/step_weights
    apps/data/ apps/experiment/large_matrix apps/output/checksum apps/output/csv apps/output/rows)
# These are cold too, in small units of their own, so that an edit rebuilds quickly.
set(methods_code sde/integrators/rules/ discretize/schemes/ discretize/baselines/)
set(proofs_code discretize/prove/ discretize/study/pro discretize/study/refutation discretize/study/witness
                discretize/study/worst_run)

function(mirrorflow_heat source result)
  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
  set(found hot)
  foreach(heat cold warm methods proofs)
    list(JOIN ${heat}_code | pattern)
    if(source MATCHES "^(${pattern})")
      set(found ${heat})
    endif()
  endforeach()
  if(MIRRORFLOW_ALL_COLD OR (SKBUILD AND found MATCHES "methods|proofs"))
    set(found cold)
  endif()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# Most of a file's compilation goes to Eigen's templates, so a target's files of one heat are compiled as one.
# Private names must therefore differ within a layer.
function(mirrorflow_compile_together target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    mirrorflow_heat(${source} heat)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${heat})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  mirrorflow_reuse_headers(${target})
  set(units ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity)
  # Where the Python package has engines for wider vectors, this one serves only processors from before 2013.
  if(SKBUILD AND wider_engines AND target MATCHES "^mirrorflow_")
    set_source_files_properties(${units}/unity_hot_cxx.cxx PROPERTIES COMPILE_OPTIONS "${cheaply}")
  else()
    set_source_files_properties(${units}/unity_hot_cxx.cxx PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  endif()
  set_source_files_properties(${units}/unity_warm_cxx.cxx PROPERTIES COMPILE_OPTIONS "$<${optimised}:-O2>"
                                                                     SKIP_PRECOMPILE_HEADERS ON)
  set_source_files_properties(${units}/unity_cold_cxx.cxx ${units}/unity_methods_cxx.cxx ${units}/unity_proofs_cxx.cxx
                              PROPERTIES COMPILE_OPTIONS "${cheaply}")
endfunction()

# A layer is one folder. Its headers are visible, as <mirrorflow/LAYER/...>, only to targets that link it,
# so an include that points the wrong way does not compile.
function(mirrorflow_layer layer)
  add_library(mirrorflow_${layer} STATIC ${ARGN})
  set(include ${PROJECT_BINARY_DIR}/include/${layer})
  file(MAKE_DIRECTORY ${include}/mirrorflow)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${layer} ${include}/mirrorflow/${layer} SYMBOLIC)
  target_include_directories(mirrorflow_${layer} PUBLIC $<BUILD_INTERFACE:${include}>)
  target_include_directories(mirrorflow_${layer} SYSTEM PRIVATE ${XSIMD_INCLUDE})
  mirrorflow_compile_options(mirrorflow_${layer})
  mirrorflow_compile_together(mirrorflow_${layer})
endfunction()

function(mirrorflow_program name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library})
  mirrorflow_compile_options(${name})
endfunction()

function(mirrorflow_cold_program name source library)
  mirrorflow_program(${name} ${source} "${library}")
  target_compile_options(${name} PRIVATE ${cheaply})
  mirrorflow_reuse_headers(${name})
endfunction()

# A project that adds this one as a subdirectory may have set these.
foreach(group kernel step lib sde discretize apps)
  set(${group}_sources "")
endforeach()
foreach(layer lib sde discretize)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  foreach(source IN LISTS sources)
    mirrorflow_heat(${source} heat)
    if(heat STREQUAL hot AND layer STREQUAL lib AND NOT source MATCHES "/linalg/(linear_algebra|tridiagonal)")
      list(APPEND kernel_sources ${source})
    elseif(heat STREQUAL hot)
      list(APPEND step_sources ${source})
    endif()
    # The Python package links all layers, so one can take all hot code as a unit, and one all warm code.
    if(SKBUILD AND heat STREQUAL hot)
      list(APPEND discretize_sources ${source})
    elseif(SKBUILD AND heat STREQUAL warm)
      list(APPEND apps_sources ${source})
    else()
      list(APPEND ${layer}_sources ${source})
    endif()
  endforeach()
endforeach()

mirrorflow_layer(lib ${lib_sources})
target_compile_features(mirrorflow_lib PUBLIC cxx_std_23)
target_compile_definitions(mirrorflow_lib PUBLIC ${alignment})
target_link_libraries(mirrorflow_lib PUBLIC Eigen3::Eigen fmt::fmt Boost::headers PRIVATE TBB::tbb ${CMAKE_DL_LIBS})

mirrorflow_layer(sde ${sde_sources})
target_link_libraries(mirrorflow_sde PUBLIC mirrorflow_lib)

mirrorflow_layer(discretize ${discretize_sources})
target_link_libraries(mirrorflow_discretize PUBLIC mirrorflow_sde)

add_library(mirrorflow_all INTERFACE)
add_library(mirrorflow::mirrorflow ALIAS mirrorflow_all)
set_target_properties(mirrorflow_all PROPERTIES EXPORT_NAME mirrorflow)
target_link_libraries(mirrorflow_all INTERFACE mirrorflow_discretize)

if(MIRRORFLOW_PROGRAM OR MIRRORFLOW_PYTHON)
  add_subdirectory(apps)
endif()
if(MIRRORFLOW_TESTS)
  add_subdirectory(tests)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  set(package ${CMAKE_INSTALL_LIBDIR}/cmake/mirrorflow)
  install(TARGETS mirrorflow_lib mirrorflow_sde mirrorflow_discretize mirrorflow_all EXPORT mirrorflow
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY lib sde discretize DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/mirrorflow FILES_MATCHING PATTERN *.hpp)
  if(TARGET mirrorflow_apps)
    install(TARGETS mirrorflow_apps EXPORT mirrorflow INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(DIRECTORY apps DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/mirrorflow FILES_MATCHING PATTERN *.hpp
            REGEX "/apps/(bench|cli|data|examples|python|session)$" EXCLUDE)
  endif()
  install(EXPORT mirrorflow NAMESPACE mirrorflow:: FILE mirrorflow-targets.cmake DESTINATION ${package})
  file(CONFIGURE OUTPUT mirrorflow-config.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
find_dependency(Eigen3 @Eigen3_VERSION_MAJOR@.@Eigen3_VERSION_MINOR@ NO_MODULE)
find_dependency(Boost 1.74 CONFIG)
find_dependency(fmt)
find_dependency(TBB)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/mirrorflow-targets.cmake)
]])
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(mirrorflow-config-version.cmake COMPATIBILITY SameMajorVersion)
  install(FILES ${PROJECT_BINARY_DIR}/mirrorflow-config.cmake ${PROJECT_BINARY_DIR}/mirrorflow-config-version.cmake
          DESTINATION ${package})
endif()
