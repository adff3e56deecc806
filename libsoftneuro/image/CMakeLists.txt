find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)

add_library(softneuro_image SHARED jpeg.cpp orientation.cpp picture.cpp png.cpp)
add_library(softneuro::image ALIAS softneuro_image)
target_include_directories(softneuro_image SYSTEM PRIVATE ${EXIF_INCLUDE_DIR})
target_link_libraries(softneuro_image PUBLIC softneuro PRIVATE softneuro_internal JPEG::JPEG PNG::PNG ${EXIF_LIBRARY})
set_target_properties(softneuro_image PROPERTIES
  EXPORT_NAME image VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
install(TARGETS softneuro_image)
