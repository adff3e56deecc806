find_package(nlohmann_json REQUIRED)

# models/presets/NAME.NET.json becomes the initialiser {"NAME", "NET", "text"}.
file(GLOB preset_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/models/presets/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${preset_files})
set(presets "")
foreach(file IN LISTS preset_files)
  string(REGEX MATCH "([^/]+)\\.([a-z]+)\\.json$" _ ${file})
  file(READ ${file} text)
  string(APPEND presets "{\"${CMAKE_MATCH_1}\", \"${CMAKE_MATCH_2}\", R\"json(${text})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT presets.inc CONTENT "@presets@" @ONLY)

add_library(softneuro_processing SHARED attach.cpp chain.cpp chain_json.cpp labels.cpp)
add_library(softneuro::processing ALIAS softneuro_processing)
target_include_directories(softneuro_processing PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(softneuro_processing
  PUBLIC softneuro PRIVATE softneuro_internal softneuro::onnx nlohmann_json::nlohmann_json)
set_target_properties(softneuro_processing PROPERTIES
  EXPORT_NAME processing VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
install(TARGETS softneuro_processing)
