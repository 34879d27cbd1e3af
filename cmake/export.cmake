# What src/io/export needs: code for ONNX's schema, and the text of the exported C's functions.
few_link(fewfit-full libprotobuf-c)
find_program(FEWFIT_PROTOC_C protoc-c REQUIRED)
find_file(FEWFIT_ONNX_SCHEMA onnx/onnx.proto REQUIRED)
set(export_folder ${PROJECT_BINARY_DIR}/generated/export)
file(GLOB export_runtime CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/io/export/runtime/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${FEWFIT_ONNX_SCHEMA} ${export_runtime})

# The package's name becomes the symbols' prefix, and is no part of a file.
file(READ ${FEWFIT_ONNX_SCHEMA} schema)
string(REPLACE "package onnx;" "package few_onnx;" schema "${schema}")
file(CONFIGURE OUTPUT ${export_folder}/onnx.proto CONTENT "@schema@" @ONLY)
add_custom_command(OUTPUT ${export_folder}/onnx.pb-c.c ${export_folder}/onnx.pb-c.h
  COMMAND ${FEWFIT_PROTOC_C} --c_out=. onnx.proto
  DEPENDS ${export_folder}/onnx.proto WORKING_DIRECTORY ${export_folder})
add_library(onnx-schema OBJECT ${export_folder}/onnx.pb-c.c)
target_link_libraries(onnx-schema PRIVATE PkgConfig::libprotobuf-c)
set_target_properties(onnx-schema PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # Not ours to lint.
target_sources(fewfit-full PRIVATE $<TARGET_OBJECTS:onnx-schema>)
add_dependencies(fewfit-full onnx-schema)
target_include_directories(fewfit-full SYSTEM PRIVATE ${export_folder})

set(bytes "")
foreach(path ${export_runtime})
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND bytes "\"${escaped}\",\n")
endforeach()
file(CONFIGURE OUTPUT ${export_folder}/runtime.inc CONTENT "@bytes@" @ONLY)
