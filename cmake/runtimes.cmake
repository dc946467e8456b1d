# The library looks for its WebGPU runtimes in a folder named wgflash-runtimes, near the file that holds its code.
# In the build tree that is a link to what `make setup` fetched; an installation gets copies, in its library folder.
get_filename_component(runtimes ${WGFLASH_DEPS}/runtimes ABSOLUTE)
file(CREATE_LINK ${runtimes} ${PROJECT_BINARY_DIR}/wgflash-runtimes SYMBOLIC)
if(WGFLASH_TESTS)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    file(CREATE_LINK ${runtimes} ${PROJECT_BINARY_DIR}/tests/wgflash-runtimes SYMBOLIC)
endif()

file(RELATIVE_PATH program_to_libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(core_objects PRIVATE WGF_PROGRAM_TO_LIBDIR="${program_to_libdir}")
