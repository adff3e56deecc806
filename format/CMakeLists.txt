# FlatBuffers and xxHash are used as headers alone, so that the core links neither.
find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/format/dnn_generated.h
  COMMAND ${FLATC} --cpp --scoped-enums -o ${generated}/format ${CMAKE_CURRENT_SOURCE_DIR}/dnn.fbs
  DEPENDS dnn.fbs VERBATIM)

add_library(softneuro_format STATIC container.cpp mapped_file.cpp output_file.cpp ${generated}/format/dnn_generated.h)
target_include_directories(softneuro_format PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(softneuro_format SYSTEM PUBLIC ${generated} ${FLATBUFFERS_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
# The checksum is most of a model's load time.
set_source_files_properties(container.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
