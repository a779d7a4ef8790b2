# Only Khronos's headers are needed: the loader is opened at run time.
find_path(ANYTILE_OPENCL_INCLUDE CL/cl.h HINTS ${ANYTILE_LLVM_ROOT}/include)
if(NOT ANYTILE_OPENCL_INCLUDE)
  message(FATAL_ERROR "OpenCL's headers are missing. Run scripts/install-packages.sh, "
                      "or set ANYTILE_OPENCL_INCLUDE to the folder that holds CL/cl.h.")
endif()
# A link to that one folder keeps the rest of /usr/include from a compiler that has its own sysroot.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
file(CREATE_LINK ${ANYTILE_OPENCL_INCLUDE}/CL ${PROJECT_BINARY_DIR}/generated/CL SYMBOLIC)

anytile_library(AnytileOpenCl AnytileRuntime)
