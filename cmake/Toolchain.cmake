# Finds LLVM and MLIR, and defines `AnytileMlir`, which links them statically.
#
# Debian's own CMake targets link the shared libLLVM, which a self-contained
# wheel cannot use, so this names the archives. The linker takes from them only
# what is referenced.

if(NOT EXISTS ${ANYTILE_LLVM_ROOT}/lib/libMLIRIR.a)
  message(FATAL_ERROR "MLIR 22 is not in ${ANYTILE_LLVM_ROOT}. Run scripts/install-packages.sh, "
                      "or set ANYTILE_LLVM_ROOT.")
endif()

find_program(ANYTILE_CCACHE ccache)
if(ANYTILE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${ANYTILE_CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wno-deprecated-declarations
                    -ffunction-sections -fdata-sections -ffp-contract=off -fno-exceptions
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

file(GLOB archives ${ANYTILE_LLVM_ROOT}/lib/libMLIR*.a ${ANYTILE_LLVM_ROOT}/lib/libLLVM*.a)
find_library(ANYTILE_ZLIB libz.a REQUIRED)
find_library(ANYTILE_ZSTD libzstd.a REQUIRED)
list(JOIN archives "," archives)

add_library(AnytileMlir INTERFACE)
target_include_directories(AnytileMlir SYSTEM INTERFACE
  ${ANYTILE_LLVM_ROOT}/include ${PROJECT_BINARY_DIR}/generated)
target_include_directories(AnytileMlir INTERFACE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(AnytileMlir INTERFACE
  "$<LINK_GROUP:RESCAN,${archives}>" ${ANYTILE_ZLIB} ${ANYTILE_ZSTD} pthread dl m)
# Hiding every symbol lets this LLVM share a process with Triton's.
target_link_options(AnytileMlir INTERFACE
  -fuse-ld=lld -static-libstdc++ -static-libgcc LINKER:--gc-sections,--exclude-libs,ALL)
