anytile_library(AnytileRuntime AnytileTriton)
file(GLOB portable_sources CONFIGURE_DEPENDS Portable/*.cpp)
target_sources(AnytileRuntime PRIVATE ${portable_sources})
