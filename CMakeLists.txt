cmake_minimum_required(VERSION 3.25)

set(ANYTILE_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "Where LLVM and MLIR 22 are installed")
# The build back end sets CXX to whatever built Python, so only CMAKE_CXX_COMPILER overrides this.
if(NOT DEFINED CMAKE_CXX_COMPILER AND EXISTS ${ANYTILE_LLVM_ROOT}/bin/clang++)
  set(CMAKE_CXX_COMPILER ${ANYTILE_LLVM_ROOT}/bin/clang++)
endif()
project(anytile CXX)

option(ANYTILE_TESTS "Build the C++ unit tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Toolchain.cmake)
include(cmake/Libraries.cmake)

add_subdirectory(lib)
add_subdirectory(python/native)
if(ANYTILE_TESTS)
  add_subdirectory(test/unit)
endif()
