cmake_minimum_required(VERSION 3.25)
project(softneuro VERSION 0.1.0 DESCRIPTION "A neural network inference engine" LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(BUILD_TESTING "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SOFTNEURO_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# -O3 only costs size and build time: the kernels unroll their own loops.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
add_compile_options(-Wall -Wextra -fno-semantic-interposition $<$<BOOL:${SOFTNEURO_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # GCC bug 105329: a false alarm on "text" + std::string
endif()

# The build tree has the layout of an installed one, so plugins are found the same way in both.
include(GNUInstallDirs)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(CMAKE_INSTALL_RPATH "$ORIGIN" "$ORIGIN/${bin_to_lib}")

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(xsimd REQUIRED)

add_subdirectory(format)
add_subdirectory(plugins)
add_subdirectory(libsoftneuro)
add_subdirectory(cli)
add_subdirectory(models)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
