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

# A portable package also has the hot code built for wider vectors, and picks one set at import.
if(wider_engines)
  foreach(level IN LISTS wider_engines)
    add_library(numerics_${level} OBJECT ${hot_sources})
    target_link_libraries(numerics_${level} PRIVATE mirrorflow_discretize)
    target_include_directories(numerics_${level} SYSTEM PRIVATE ${XSIMD_INCLUDE})
    mirrorflow_compile_options(numerics_${level})
    target_compile_options(numerics_${level} PRIVATE -march=x86-64-${level})
    mirrorflow_compile_together(numerics_${level})
    # These objects come first, so the portable ones with the same symbols are not linked.
    mirrorflow_module(python_engine_${level} _engine _${level} $<TARGET_OBJECTS:numerics_${level}>
                      $<TARGET_OBJECTS:python_engine>)
    target_link_libraries(python_engine_${level} PRIVATE mirrorflow_apps)
  endforeach()
endif()
