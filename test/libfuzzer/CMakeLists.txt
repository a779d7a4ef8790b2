# Any build knows how to compile these files, for clang-tidy. Only a sanitized one links them.
add_library(AnytileFuzzTarget OBJECT EXCLUDE_FROM_ALL Pipelines.cpp Mutator.cpp)
target_link_libraries(AnytileFuzzTarget PUBLIC AnytileDriver)

if(ANYTILE_SANITIZE)
  add_executable(anytile-fuzzer)
  target_link_libraries(anytile-fuzzer PRIVATE AnytileFuzzTarget)
  target_link_options(anytile-fuzzer PRIVATE -fsanitize=fuzzer)
endif()
