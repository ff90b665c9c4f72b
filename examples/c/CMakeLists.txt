# Builds each example program twice: with the model linked in, and loading it at run time.
cmake_minimum_required(VERSION 3.19)
project(fleetc_examples C CXX)
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)

set(MODEL "${PROJECT_SOURCE_DIR}/../../out/fashion-cnn" CACHE PATH "The folder of current.json")
set(VARIANT int8 CACHE STRING "The variant to call")

include(fleetc.cmake)
fleetc_add_model(fashion "${MODEL}" "${VARIANT}")

find_package(Threads REQUIRED)
add_library(pool pool.c)
target_link_libraries(pool PUBLIC fashion_interface Threads::Threads)

find_package(PkgConfig REQUIRED)
pkg_check_modules(loader_needs REQUIRED IMPORTED_TARGET jansson libcrypto)
add_library(load load.c)
target_link_libraries(load PUBLIC fashion_interface PRIVATE PkgConfig::loader_needs ${CMAKE_DL_LIBS})

add_library(open_static open_static.c)
target_link_libraries(open_static PUBLIC fashion)
add_library(open_shared open_shared.c)
target_link_libraries(open_shared PUBLIC load)

add_library(batch OBJECT batch.c)
target_link_libraries(batch PUBLIC pool)
add_library(server OBJECT server.cpp)
target_link_libraries(server PUBLIC fashion_interface Threads::Threads)

foreach(program batch server)
  foreach(kind static shared)
    add_executable(${program}_${kind})
    target_link_libraries(${program}_${kind} ${program} open_${kind})
  endforeach()
endforeach()
