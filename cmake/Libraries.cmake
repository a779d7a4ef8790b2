# anytile_tablegen(<file.td> <output> <mlir-tblgen flags>...)
# Writes generated/<folder under lib>/<output>, and adds it to `generated`.
function(anytile_tablegen source output)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/lib ${CMAKE_CURRENT_SOURCE_DIR})
  set(output ${PROJECT_BINARY_DIR}/generated/${folder}/${output})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/${folder})
  add_custom_command(OUTPUT ${output}
    COMMAND ${ANYTILE_LLVM_ROOT}/bin/mlir-tblgen ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
            -I ${ANYTILE_LLVM_ROOT}/include -I ${PROJECT_SOURCE_DIR}/lib
            -o ${output} -d ${output}.d --write-if-changed
    DEPFILE ${output}.d DEPENDS ${source})
  set(generated ${generated} ${output} PARENT_SCOPE)
endfunction()

# anytile_library(<name> <dependencies>...)
# One library from every source in the current folder. It may list headers of
# its own to precompile in `precompiled`.
function(anytile_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN} AnytileMlir)
  if(generated)
    add_custom_target(${name}Generated DEPENDS ${generated})
    add_dependencies(${name} ${name}Generated)
  endif()
  if(precompiled)
    target_precompile_headers(${name} PRIVATE ${precompiled})
  else()
    target_precompile_headers(${name} REUSE_FROM AnytileHeaders)
  endif()
endfunction()

# MLIR's headers take longer to parse than most of our files take to compile.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Headers.cpp CONTENT "")
add_library(AnytileHeaders OBJECT ${PROJECT_BINARY_DIR}/Headers.cpp)
target_link_libraries(AnytileHeaders PUBLIC AnytileMlir)
target_precompile_headers(AnytileHeaders PRIVATE
  <llvm/ADT/TypeSwitch.h> <llvm/IR/IRBuilder.h>
  <mlir/Dialect/Arith/IR/Arith.h> <mlir/Dialect/Math/IR/Math.h> <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/UB/IR/UBOps.h> <mlir/IR/BuiltinOps.h> <mlir/IR/IRMapping.h> <mlir/IR/Matchers.h>
  <mlir/IR/PatternMatch.h> <mlir/Interfaces/FunctionInterfaces.h> <mlir/Pass/Pass.h>)
