cmake_minimum_required(VERSION 3.22)
project(mirrorflow VERSION 0.1.0 LANGUAGES CXX)

option(MIRRORFLOW_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(MIRRORFLOW_WERROR "Treat compiler warnings as errors" OFF)
set(MIRRORFLOW_ARCH native CACHE STRING "The processor to build for (-march); empty for portable binaries")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(TBB REQUIRED)
# By its header: Debian's CMake package for xsimd asks to link a library that does not exist.
find_path(XSIMD_INCLUDE xsimd/xsimd.hpp REQUIRED)

# The flags of the project's own code.
function(mirrorflow_compile_options target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-psabi -fno-math-errno -fno-semantic-interposition
                                           -ffp-contract=fast)
  # GCC 12 has false alarms of these kinds in its own AVX-512 and string headers.
  target_compile_options(${target} PRIVATE
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized;-Wno-stringop-overflow;-Wno-restrict;-Wno-array-bounds>")
  if(MIRRORFLOW_ARCH)
    target_compile_options(${target} PRIVATE -march=${MIRRORFLOW_ARCH})
  endif()
  if(MIRRORFLOW_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# A layer is one folder. Its headers are visible, as <mirrorflow/LAYER/...>, only to targets that link it,
# so an include that points the wrong way does not compile.
function(mirrorflow_layer layer)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${layer}/*.cpp)
  if(ARGN)
    set(sources ${ARGN})
  endif()
  add_library(mirrorflow_${layer} STATIC ${sources})
  set(include ${PROJECT_BINARY_DIR}/include/${layer})
  file(MAKE_DIRECTORY ${include}/mirrorflow)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${layer} ${include}/mirrorflow/${layer} SYMBOLIC)
  target_include_directories(mirrorflow_${layer} PUBLIC $<BUILD_INTERFACE:${include}>)
  mirrorflow_compile_options(mirrorflow_${layer})
  target_precompile_headers(mirrorflow_${layer} PRIVATE <Eigen/Core> <fmt/format.h> <functional> <map> <memory>)
endfunction()

mirrorflow_layer(lib)
target_compile_features(mirrorflow_lib PUBLIC cxx_std_20)
target_include_directories(mirrorflow_lib SYSTEM PRIVATE ${XSIMD_INCLUDE})
# Every user of the library must align Eigen's arrays alike, whatever processor it is built for.
target_compile_definitions(mirrorflow_lib PUBLIC EIGEN_MAX_ALIGN_BYTES=64)
target_link_libraries(mirrorflow_lib PUBLIC Eigen3::Eigen fmt::fmt
                      PRIVATE TBB::tbb $<BUILD_INTERFACE:Boost::headers>)

mirrorflow_layer(sde)
target_link_libraries(mirrorflow_sde PUBLIC mirrorflow_lib Boost::headers)

mirrorflow_layer(discretize)
target_link_libraries(mirrorflow_discretize PUBLIC mirrorflow_sde)

add_subdirectory(apps)
