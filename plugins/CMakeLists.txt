# A plugin: one file, plugin_NAME.so, that sees the plugin ABI alone and exports its entry point alone.
function(softneuro_add_plugin name)
  add_library(plugin_${name} MODULE ${ARGN})
  set_target_properties(plugin_${name} PROPERTIES PREFIX "")
  target_include_directories(plugin_${name} PRIVATE ${PROJECT_SOURCE_DIR}/libsoftneuro/include ${PROJECT_SOURCE_DIR}/plugins)
  target_link_options(plugin_${name} PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/plugins/exports.map LINKER:--no-undefined)
endfunction()

# The SIMD routines for one ISA, as an object library. Each simd/routines/FAMILY.hpp defines add_FAMILY_routines and
# gets a translation unit of its own. Further arguments are compiler flags.
function(softneuro_add_simd_routines name traits_header isa priority)
  file(GLOB headers CONFIGURE_DEPENDS simd/routines/*.hpp)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set(sources ${folder}/table.cpp)
  foreach(header IN LISTS headers)
    cmake_path(GET header STEM family)
    configure_file(simd/family.cpp.in ${folder}/${family}.cpp @ONLY)
    list(APPEND sources ${folder}/${family}.cpp)
    string(APPEND declarations "template <class Isa>\nvoid add_${family}_routines(Table& table);\n")
    string(APPEND calls "    add_${family}_routines<${isa}>(table);\n")
  endforeach()
  configure_file(simd/table.cpp.in ${folder}/table.cpp @ONLY)

  add_library(simd_${name} OBJECT ${sources})
  set_target_properties(simd_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_include_directories(simd_${name} PRIVATE . ${PROJECT_SOURCE_DIR}/libsoftneuro/include)
  target_link_libraries(simd_${name} PRIVATE xsimd)
  target_compile_options(simd_${name} PRIVATE ${ARGN} -fno-math-errno -ffp-contract=fast -ftree-vectorize -falign-loops=64
    # GCC warns of the undefined vectors that its own intrinsics pass for unused operands.
    $<$<CXX_COMPILER_ID:GNU>: -Wno-uninitialized -Wno-maybe-uninitialized>)
endfunction()

function(softneuro_add_simd_plugin name isa priority)
  softneuro_add_simd_routines(${name} ${name}/traits.hpp ${isa} ${priority} ${ARGN})
  softneuro_add_plugin(${name} ${name}/entry.cpp $<TARGET_OBJECTS:simd_${name}>)
  install(TARGETS plugin_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR})
endfunction()

softneuro_add_simd_routines(baseline simd/portable_traits.hpp Baseline 0)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  softneuro_add_simd_plugin(avx2 Avx2 20 -mavx2 -mfma)
  softneuro_add_simd_plugin(avx512 Avx512 30 -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma)
endif()
