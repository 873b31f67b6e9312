find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3.1 CONFIG REQUIRED)

# build/python is the package as it would be installed, for use from the checkout.
set(package ${PROJECT_BINARY_DIR}/python/mirrorflow)
file(MAKE_DIRECTORY ${package})
file(GLOB python_files CONFIGURE_DEPENDS mirrorflow/*.py mirrorflow/*.pyi mirrorflow/py.typed)
foreach(file IN LISTS python_files)
  cmake_path(GET file FILENAME name)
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
mirrorflow_compile_together(python_engine)
target_link_libraries(python_engine PRIVATE mirrorflow_apps)
mirrorflow_module(python_processor _processor . processor.cpp)
if(TARGET nanobind-static)
  set_target_properties(nanobind-static PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()

function(mirrorflow_objects_for level name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE mirrorflow_discretize)
  target_include_directories(${name} SYSTEM PRIVATE ${XSIMD_INCLUDE})
  mirrorflow_compile_options(${name})
  target_compile_options(${name} PRIVATE -march=x86-64-${level})
  mirrorflow_compile_together(${name})
endfunction()

# A portable package also has the hot code built for wider vectors, and picks one set at import. Only the kernels
# are built for AVX-512: the normals, functions, products and formulas, and through those the compiled steps.
if(wider_engines)
  mirrorflow_objects_for(v3 steps_v3 ${step_sources})
  foreach(level v3 v4)
    mirrorflow_objects_for(${level} kernels_${level} ${kernel_sources})
    # These objects come first, so the portable ones with the same symbols are not linked.
    mirrorflow_module(python_engine_${level} _engine _${level} $<TARGET_OBJECTS:kernels_${level}>
                      $<TARGET_OBJECTS:steps_v3> $<TARGET_OBJECTS:python_engine>)
    target_link_libraries(python_engine_${level} PRIVATE mirrorflow_apps)
  endforeach()
endif()
