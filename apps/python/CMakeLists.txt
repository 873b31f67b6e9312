find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 2.5 CONFIG REQUIRED)

# build/python is the package as it would be installed, for use from the checkout.
set(package ${PROJECT_BINARY_DIR}/python/mirrorflow)
file(MAKE_DIRECTORY ${package})
file(GLOB python_files CONFIGURE_DEPENDS mirrorflow/*.py mirrorflow/*.pyi mirrorflow/py.typed)
foreach(file IN LISTS python_files)
  get_filename_component(name ${file} NAME)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

function(mirrorflow_module target name folder)
  nanobind_add_module(${target} NB_SUPPRESS_WARNINGS ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${package}/${folder})
  mirrorflow_compile_options(${target})
  if(SKBUILD)
    install(TARGETS ${target} LIBRARY DESTINATION mirrorflow/${folder})
  endif()
endfunction()

mirrorflow_module(python_engine _engine . engine.cpp callbacks.cpp channel.cpp)
set_target_properties(python_engine PROPERTIES UNITY_BUILD ON)
target_link_libraries(python_engine PRIVATE mirrorflow_apps)
mirrorflow_module(python_processor _processor . processor.cpp)

# A portable package also has the hot code built for wider vectors, and picks one set at import.
if(MIRRORFLOW_PORTABLE AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  file(GLOB_RECURSE numerics CONFIGURE_DEPENDS ../../lib/*.cpp ../../sde/*.cpp ../../discretize/*.cpp)
  list(FILTER numerics EXCLUDE REGEX ${cold_pattern})
  foreach(level v3 v4)
    add_library(numerics_${level} OBJECT ${numerics})
    target_link_libraries(numerics_${level} PRIVATE mirrorflow_discretize TBB::tbb)
    target_include_directories(numerics_${level} SYSTEM PRIVATE ${XSIMD_INCLUDE})
    mirrorflow_compile_options(numerics_${level})
    target_compile_options(numerics_${level} PRIVATE -march=x86-64-${level})
    mirrorflow_compile_together(numerics_${level})
    mirrorflow_precompile(numerics_${level})
    # These objects come first, so the portable ones with the same symbols are not linked.
    mirrorflow_module(python_engine_${level} _engine _${level} $<TARGET_OBJECTS:numerics_${level}>
                      $<TARGET_OBJECTS:python_engine>)
    target_link_libraries(python_engine_${level} PRIVATE mirrorflow_apps)
  endforeach()
endif()
