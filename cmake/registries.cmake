# An operator is registered by its folder in src/ops, which has a shapes.c; standard names, by their file in
# src/lab/standard. C reads each list as a file of macro calls.
function(write_registry file macro)
    list(TRANSFORM ARGN REPLACE ".+" "${macro}(\\0)\n" OUTPUT_VARIABLE lines)
    list(JOIN lines "" content)
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${file} CONTENT "@content@" @ONLY)
endfunction()

file(GLOB op_names CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src/ops src/ops/*/*.c)
list(FILTER op_names INCLUDE REGEX "/shapes\\.c$")
list(TRANSFORM op_names REPLACE "/.*" "")
write_registry(ops.def WGF_OP ${op_names})

file(GLOB standard_names CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src/lab/standard src/lab/standard/*.c)
list(TRANSFORM standard_names REPLACE "\\.c$" "")
write_registry(standards.def LAB_STANDARDS ${standard_names})

include_directories(${PROJECT_BINARY_DIR}/generated)
