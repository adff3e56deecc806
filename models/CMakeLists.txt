# The demo model is imported by the command that was just built, so a cross build goes without it.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

set(digits ${CMAKE_CURRENT_SOURCE_DIR}/digits)
set(share ${PROJECT_BINARY_DIR}/share/softneuro)
configure_file(${digits}/sample.png ${share}/sample.png COPYONLY)
add_custom_command(OUTPUT ${share}/digits.dnn
  COMMAND softneuro_cli import-onnx ${digits}/digits.onnx ${share}/digits.dnn
          --preprocess ${digits}/preprocess.json --postprocess classify --labels ${digits}/labels.txt
  DEPENDS softneuro_cli ${digits}/digits.onnx ${digits}/preprocess.json ${digits}/labels.txt
  VERBATIM)
add_custom_target(softneuro_demo_model ALL DEPENDS ${share}/digits.dnn)
install(FILES ${share}/digits.dnn ${share}/sample.png DESTINATION ${CMAKE_INSTALL_DATADIR}/softneuro)
