# The lab, with every operator's reference and case files, and the program in front of it.
file(GLOB_RECURSE lab_sources CONFIGURE_DEPENDS src/lab/*.c)
add_library(lab STATIC ${lab_sources} ${op_lab_sources})
target_link_libraries(lab PUBLIC formats core)
wgflash_embed(lab lab_case_files ops/*/*.json lab/standard/*/*.json)
wgflash_embed(lab lab_package_texts ../LICENSE lab/export/package-readme.md)

file(GLOB program_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(program ${program_sources})
set_target_properties(program PROPERTIES OUTPUT_NAME wgflash)
target_link_libraries(program PRIVATE lab $<TARGET_NAME_IF_EXISTS:models>)
include(cmake/provenance.cmake)
wgflash_add_provenance(program)
