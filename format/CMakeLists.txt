add_library(softneuro_format STATIC mapped_file.cpp output_file.cpp)
target_include_directories(softneuro_format PUBLIC ${PROJECT_SOURCE_DIR})
