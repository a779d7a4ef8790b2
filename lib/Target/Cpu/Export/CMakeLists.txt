# The runtime of an export is compiled to bitcode, which the library then holds. See Standalone.h.
file(GLOB portable_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/Runtime/Portable/*.cpp)
foreach(source ${portable_sources} ${CMAKE_CURRENT_SOURCE_DIR}/Standalone.cpp)
  cmake_path(GET source STEM stem)
  set(part ${CMAKE_CURRENT_BINARY_DIR}/${stem}.bc)
  add_custom_command(OUTPUT ${part}
    COMMAND ${ANYTILE_LLVM_ROOT}/bin/clang++ -std=c++20 -O2 -DNDEBUG -fPIC -fno-exceptions -ffp-contract=off
            -I ${PROJECT_SOURCE_DIR}/lib -isystem ${ANYTILE_LLVM_ROOT}/include
            -MD -MF ${part}.d -emit-llvm -c ${source} -o ${part}
    DEPFILE ${part}.d DEPENDS ${source})
  list(APPEND parts ${part})
endforeach()

set(bitcode ${CMAKE_CURRENT_BINARY_DIR}/Runtime.bc)
add_custom_command(OUTPUT ${bitcode} COMMAND ${ANYTILE_LLVM_ROOT}/bin/llvm-link ${parts} -o ${bitcode} DEPENDS ${parts})

# The library has a native copy of Standalone.cpp too. Nothing calls it, but so it gets the warnings and the lint.
anytile_library(AnytileExport AnytileCpu)
set_source_files_properties(Bitcode.cpp PROPERTIES
  OBJECT_DEPENDS ${bitcode} COMPILE_DEFINITIONS ANYTILE_STANDALONE_BITCODE="${bitcode}")
