# The parts of the lab that read files or run models, with every operator's case files, and the program in front.
file(GLOB lab_sources CONFIGURE_DEPENDS src/lab/export/*.c src/lab/files/*.c src/lab/models/*.c src/lab/tune/*.c)
add_library(lab STATIC ${lab_sources})
target_link_libraries(lab PUBLIC lab_engines formats core)
wgflash_embed(lab lab_case_files ops/*/*.json lab/standard/*/*.json)
wgflash_embed(lab lab_package_texts ../LICENSE lab/export/package-readme.md)

file(GLOB program_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(program ${program_sources})
set_target_properties(program PROPERTIES OUTPUT_NAME wgflash)
target_link_libraries(program PRIVATE lab $<TARGET_NAME_IF_EXISTS:models>)
include(cmake/provenance.cmake)
wgflash_add_provenance(program)
