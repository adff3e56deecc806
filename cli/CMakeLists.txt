find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(softneuro_cli ${sources})
set_target_properties(softneuro_cli PROPERTIES OUTPUT_NAME softneuro)
# Nothing here is hot.
target_compile_options(softneuro_cli PRIVATE $<$<CONFIG:Release>:-Os>)
target_link_libraries(softneuro_cli PRIVATE softneuro softneuro::onnx softneuro::image softneuro::processing
  softneuro_internal CLI11::CLI11 nlohmann_json::nlohmann_json)
install(TARGETS softneuro_cli)
