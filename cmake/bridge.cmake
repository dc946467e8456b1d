# The part of the lab that needs only libc: shapes, references, checking and timing. A front that links `bridge` and
# drops unused sections keeps only the shapes.
file(GLOB lab_engine_sources CONFIGURE_DEPENDS src/lab/*.c src/lab/standard/*.c src/lab/standard/*/*.c)
add_library(lab_engines STATIC EXCLUDE_FROM_ALL ${lab_engine_sources} ${op_lab_sources})
target_compile_options(lab_engines PRIVATE -ffunction-sections -fdata-sections)
target_link_libraries(lab_engines PUBLIC core)

file(GLOB bridge_sources CONFIGURE_DEPENDS src/bridge/*.c)
add_library(bridge STATIC EXCLUDE_FROM_ALL ${bridge_sources})
target_link_libraries(bridge PUBLIC lab_engines)
