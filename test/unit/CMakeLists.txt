find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(anytile-unit-tests ${sources})
target_link_libraries(anytile-unit-tests PRIVATE AnytileDriver GTest::gtest_main)
