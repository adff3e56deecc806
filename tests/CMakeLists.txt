find_package(GTest REQUIRED)

# One test program for each folder, from all of its sources, run in the project's root. Further arguments are
# libraries to link.
function(softneuro_add_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  target_include_directories(${folder}_tests PRIVATE .)
  target_compile_options(${folder}_tests PRIVATE -O0) # builds in half the time; the work is in the libraries
  target_link_libraries(${folder}_tests PRIVATE softneuro softneuro_internal GTest::gmock GTest::gtest_main ${ARGN})
  add_test(NAME ${folder} COMMAND ${folder}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

softneuro_add_tests(unit softneuro::image softneuro::processing)
softneuro_add_tests(format softneuro_format)
softneuro_add_tests(onnx_api softneuro::onnx)
add_subdirectory(mock_device/plugin)
softneuro_add_tests(mock_device mock_plugins)
softneuro_add_tests(routines)
softneuro_add_tests(tuning mock_plugins)
