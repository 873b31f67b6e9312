find_package(doctest REQUIRED)

# Each layer's tests link that layer alone. They spend their time in it, so their own code is built quickly.
add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest)
target_compile_options(test_main PRIVATE -O0)
foreach(layer lib sde discretize apps)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  mirrorflow_program(${layer}_tests "${sources}" "mirrorflow_${layer};test_main")
  target_compile_definitions(${layer}_tests PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
  mirrorflow_compile_together(${layer}_tests)
endforeach()

# Without the precompiled headers, which would make up for an include that the library has lost.
foreach(name quickstart own_sde own_problem own_method)
  mirrorflow_program(released_${name} released/0.1.0-manual/${name}.cpp mirrorflow::mirrorflow)
  target_compile_options(released_${name} PRIVATE -O1)
endforeach()

if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  mirrorflow_program(fuzz_parsers fuzz/parsers.cpp mirrorflow_lib)
  target_include_directories(fuzz_parsers PRIVATE $<TARGET_PROPERTY:mirrorflow_apps,INTERFACE_INCLUDE_DIRECTORIES>)
  if(CMAKE_CXX_FLAGS MATCHES fuzzer)
    # Only what the parsers need, since the later layers are slow to build for fuzzing.
    file(GLOB readers ../apps/data/*.cpp)
    target_sources(fuzz_parsers PRIVATE ${readers} ../apps/experiment/large_matrix.cpp
                   ../apps/experiment/toml_library.cpp ../discretize/study/data_table.cpp
                   ../discretize/study/quoting.cpp ../discretize/study/summary_rows.cpp)
  endif()
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_parsers PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
