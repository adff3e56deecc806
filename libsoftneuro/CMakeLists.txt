file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(softneuro SHARED ${core_sources} $<TARGET_OBJECTS:simd_baseline>)
add_library(softneuro::softneuro ALIAS softneuro)
target_include_directories(softneuro PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(softneuro PUBLIC cxx_std_20)
target_link_options(softneuro PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined)
set_target_properties(softneuro PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# The core's own headers, for the targets of this project that build on it. They are not installed.
add_library(softneuro_internal INTERFACE)
target_include_directories(softneuro_internal INTERFACE src ${PROJECT_SOURCE_DIR}/plugins)
target_include_directories(softneuro_internal SYSTEM
  INTERFACE $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(softneuro PRIVATE softneuro_internal softneuro_format Threads::Threads ${CMAKE_DL_LIBS})

install(TARGETS softneuro)
install(DIRECTORY include/softneuro TYPE INCLUDE)

add_subdirectory(onnx)
add_subdirectory(image)
add_subdirectory(processing)
