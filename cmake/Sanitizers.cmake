# Debian's LLVM is not instrumented and has no assertions, but the code in its
# headers gets both here.

set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only")
add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=vptr,function
                    -fno-sanitize-recover=all -fno-sanitize-coverage=trace-cmp)
add_link_options(-fsanitize=address,undefined)

# Memory that instrumented code poisons may be reused by code that is not.
# libFuzzer brings an `operator new` of its own, which ASan takes for `malloc`.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/SanitizerOptions.cpp CONTENT [[
extern "C" __attribute__((visibility("default"))) const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0:alloc_dealloc_mismatch=0:handle_abort=1";
}
]])
add_library(AnytileSanitizerOptions OBJECT ${PROJECT_BINARY_DIR}/SanitizerOptions.cpp)
target_link_libraries(AnytileMlir INTERFACE $<TARGET_OBJECTS:AnytileSanitizerOptions>)
