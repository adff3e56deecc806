# These lie in folders of their own, so that only a test that names one in SOFTNEURO_PLUGIN_PATH loads them.
set(mock_folder ${PROJECT_BINARY_DIR}/mock_plugins)
set(unusable_folder ${PROJECT_BINARY_DIR}/unusable_plugins)

softneuro_add_plugin(mock device.cpp routines.cpp)
set_target_properties(plugin_mock PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${mock_folder})
target_compile_options(plugin_mock PRIVATE -O1)

# Link this to find the folders, and to have the plugins built.
add_library(mock_plugins INTERFACE)
target_compile_definitions(mock_plugins INTERFACE MOCK_PLUGINS="${mock_folder}" UNUSABLE_PLUGINS="${unusable_folder}")
target_link_libraries(mock_plugins INTERFACE ${CMAKE_DL_LIBS})
add_dependencies(mock_plugins plugin_mock)

foreach(name future hollow driverless stranger)
  add_library(plugin_${name} MODULE unusable.c)
  set_target_properties(plugin_${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${unusable_folder})
  target_include_directories(plugin_${name} PRIVATE ${PROJECT_SOURCE_DIR}/libsoftneuro/include)
  target_compile_definitions(plugin_${name} PRIVATE UNUSABLE_${name})
  add_dependencies(mock_plugins plugin_${name})
endforeach()
file(WRITE ${unusable_folder}/plugin_text.so "not a library")
