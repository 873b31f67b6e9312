find_package(doctest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
mirrorflow_program(unit_tests "${unit_sources}" "mirrorflow_apps;doctest::doctest")
target_compile_definitions(unit_tests PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
# The tests spend their time in the library, so their own code is built quickly instead of well.
target_compile_options(unit_tests PRIVATE -O1)
target_precompile_headers(unit_tests PRIVATE unit/support.hpp)
set_source_files_properties(unit/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
mirrorflow_compile_together(unit_tests)

foreach(name quickstart own_sde own_problem own_method)
  mirrorflow_program(released_${name} released/0.1.0-manual/${name}.cpp mirrorflow::mirrorflow)
  target_compile_options(released_${name} PRIVATE -O1)
endforeach()

if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  mirrorflow_program(fuzz_parsers fuzz/parsers.cpp "Eigen3::Eigen;fmt::fmt;Boost::headers;TBB::tbb")
  target_include_directories(fuzz_parsers PRIVATE $<TARGET_PROPERTY:mirrorflow_apps,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_features(fuzz_parsers PRIVATE cxx_std_20)
  if(CMAKE_CXX_FLAGS MATCHES fuzzer)
    # Only what the parsers need, since the numerical layers are slow to build for fuzzing.
    file(GLOB parser_sources ../lib/formula/*.cpp ../apps/data/*.cpp)
    list(FILTER parser_sources EXCLUDE REGEX problem_scope)
    target_sources(fuzz_parsers PRIVATE ${parser_sources} ../lib/error.cpp ../lib/memory.cpp ../lib/tile.cpp
                   ../lib/limits.cpp ../lib/tile_math.cpp ../lib/parallel.cpp ../lib/interrupt.cpp
                   ../apps/experiment/large_matrix.cpp ../apps/experiment/toml_library.cpp)
  endif()
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_parsers PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
