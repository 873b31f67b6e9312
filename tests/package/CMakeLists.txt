# A user's project, with default flags. MIRRORFLOW_SOURCE picks add_subdirectory over find_package.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)

if(MIRRORFLOW_SOURCE)
  add_subdirectory(${MIRRORFLOW_SOURCE} mirrorflow)
else()
  find_package(mirrorflow 0.1 REQUIRED)
endif()

foreach(name quickstart own_problem)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE mirrorflow::mirrorflow)
endforeach()

# add_subdirectory leaves this target out by default, with the libraries that it needs.
if(NOT MIRRORFLOW_SOURCE)
  add_executable(study study.cpp)
  target_link_libraries(study PRIVATE mirrorflow::files)
endif()
