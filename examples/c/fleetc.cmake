# Links a model statically, for every target of this architecture. Copy this file into your project.
#
#   fleetc_add_model(NAME FOLDER VARIANT)
#
# FOLDER holds the model's current.json; a change to that configures the project again. It adds:
#
#   NAME            a library with the highest version. Its NAME.h declares NAME_open(), which gives
#                   the best artifact that the processor runs, or null.
#   NAME_interface  only fleetc.h, the C interface, for code that takes any model.
cmake_minimum_required(VERSION 3.19)

# The targets of the architecture that is compiled for, the best first.
function(_fleetc_targets result)
  set(x86_64 x86-64-v4-vnni x86-64-v3 x86-64-v2)
  set(i686 i686)
  set(aarch64 arm64-i8mm arm64-dotprod arm64)
  set(ppc64le ppc64le)
  set(s390x s390x)
  set(riscv64 riscv64-v riscv64)
  set(loongarch64 loong64)
  set(architecture "${CMAKE_SYSTEM_PROCESSOR}")
  if(architecture MATCHES "86" AND CMAKE_SIZEOF_VOID_P EQUAL 4)
    set(architecture i686)
  endif()
  set(${result} ${${architecture}} PARENT_SCOPE)
endfunction()

# Checks the copy, which no build of the fleet can replace.
function(_fleetc_copy from to digest)
  configure_file("${from}" "${to}" COPYONLY)
  file(SHA256 "${to}" found)
  if(NOT found STREQUAL digest)
    message(FATAL_ERROR "${from} does not have its published digest. "
                        "If a build is just replacing it, configure again.")
  endif()
endfunction()

# Copies an artifact's static library and header as model.a and model.h, and gives its symbol.
function(_fleetc_fetch from to manifest_digest symbol_result)
  _fleetc_copy("${from}/manifest.json" "${to}/manifest.json" "${manifest_digest}")
  file(READ "${to}/manifest.json" manifest)
  string(JSON files GET "${manifest}" files)
  string(JSON count LENGTH "${files}")
  math(EXPR last "${count} - 1")
  foreach(i RANGE ${last})
    string(JSON file MEMBER "${files}" ${i})
    string(JSON digest GET "${files}" "${file}")
    if(file MATCHES "\\.([ah])$")
      _fleetc_copy("${from}/${file}" "${to}/model.${CMAKE_MATCH_1}" "${digest}")
    endif()
  endforeach()
  string(JSON symbol GET "${manifest}" symbol)
  set(${symbol_result} "${symbol}" PARENT_SCOPE)
endfunction()

function(fleetc_add_model name folder wanted_variant)
  get_filename_component(folder "${folder}" ABSOLUTE)
  set(own "${CMAKE_CURRENT_BINARY_DIR}/fleetc/${name}")
  configure_file("${folder}/current.json" "${own}/current.json" COPYONLY)
  file(READ "${own}/current.json" current)
  string(JSON format GET "${current}" format_version)
  if(NOT format EQUAL 1)
    message(FATAL_ERROR "current.json does not have format_version 1")
  endif()
  string(JSON highest GET "${current}" version)
  string(JSON count LENGTH "${current}" artifacts)
  math(EXPR last "${count} - 1")
  _fleetc_targets(targets)

  set(candidates "")
  foreach(i RANGE ${last})
    string(JSON entry GET "${current}" artifacts ${i})
    foreach(field version target variant stale manifest_digest)
      string(JSON ${field} GET "${entry}" ${field})
    endforeach()
    list(FIND targets "${target}" rank)
    if(version STREQUAL highest AND variant STREQUAL wanted_variant AND rank GREATER -1)
      _fleetc_fetch("${folder}/${version}/${target}/${variant}" "${own}/${target}"
                    "${manifest_digest}" symbol_of_${target})
      # OFF sorts before ON, so a stale artifact is taken only if no other runs.
      list(APPEND candidates "${stale} ${rank} ${target}")
    endif()
  endforeach()
  if(candidates STREQUAL "")
    message(FATAL_ERROR "no artifact of version ${highest} and variant ${wanted_variant} "
                        "is for ${CMAKE_SYSTEM_PROCESSOR}")
  endif()
  list(SORT candidates)
  list(TRANSFORM candidates REPLACE ".* " "")

  set(includes "")
  set(attempts "")
  set(archives "")
  foreach(target IN LISTS candidates)
    set(symbol "${symbol_of_${target}}")
    string(APPEND includes "#include \"${target}/model.h\"\n")
    string(APPEND attempts "  if (${symbol}()->supported()) return ${symbol}();\n")
    list(APPEND archives "${own}/${target}/model.a")
  endforeach()
  file(CONFIGURE OUTPUT "${own}/open.c" @ONLY CONTENT [[
@includes@
const fleetc_model *@name@_open(void) {
@attempts@  return NULL;
}
]])
  file(CONFIGURE OUTPUT "${own}/${name}.h" @ONLY CONTENT [[
#include "fleetc.h"

#ifdef __cplusplus
extern "C"
#endif
const fleetc_model *@name@_open(void);
]])
  # Every artifact's header holds the whole interface.
  list(GET candidates 0 best)
  configure_file("${own}/${best}/model.h" "${own}/fleetc.h" COPYONLY)

  add_library(${name}_interface INTERFACE)
  target_include_directories(${name}_interface INTERFACE "${own}")
  add_library(${name} STATIC "${own}/open.c")
  target_link_libraries(${name} PUBLIC ${name}_interface PRIVATE ${archives})
endfunction()
