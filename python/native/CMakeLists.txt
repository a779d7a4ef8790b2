find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

# Built against the stable ABI, so that one wheel serves Python 3.10 and later.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(_native MODULE ${sources})
set_target_properties(_native PROPERTIES PREFIX "" SUFFIX .abi3.so)
target_compile_definitions(_native PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(_native PRIVATE AnytileDriver Python::Module)
# The build id keys the compile cache.
target_link_options(_native PRIVATE LINKER:--build-id=sha1)
install(TARGETS _native DESTINATION anytile)
if(ANYTILE_LICENSES)
  install(DIRECTORY ${ANYTILE_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
endif()
