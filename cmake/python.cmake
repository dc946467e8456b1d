# The Python package, laid out in python/wgflash of the build folder, where it can be imported. For a wheel,
# scikit-build-core installs the component `python`, and adds the package's own files.
if(NOT Python_EXECUTABLE AND EXISTS ${WGFLASH_DEPS}/venv/bin/python)
    set(Python_EXECUTABLE ${WGFLASH_DEPS}/venv/bin/python)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)
set(python_package ${PROJECT_BINARY_DIR}/python/wgflash)

# On the stable ABI, one build serves Python 3.11 and all later ones.
file(GLOB native_sources CONFIGURE_DEPENDS python/native/*.c)
set(cache_sources src/formats/cache_folder.c src/formats/path.c src/formats/pipeline_cache.c) # these need only libc
Python_add_library(python_native MODULE ${native_sources} ${cache_sources})
target_compile_definitions(python_native PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(python_native PRIVATE bridge models_objects Threads::Threads)
set_target_properties(python_native PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${python_package})
# Its calls must reach its own core, even in a process that has loaded another libwgflash.
target_link_options(python_native PRIVATE
                    $<IF:$<PLATFORM_ID:Darwin>,LINKER:-dead_strip,LINKER:--gc-sections$<COMMA>-Bsymbolic>)

file(GLOB op_headers CONFIGURE_DEPENDS include/wgflash/ops/*.h)
add_custom_command(
    OUTPUT ${python_package}/_operators.py
    COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/python/write_operators.py $<TARGET_FILE:python_native>
            ${PROJECT_SOURCE_DIR}/include/wgflash/ops ${python_package}/_operators.py
    DEPENDS python_native python/write_operators.py ${op_headers}
    VERBATIM)
add_custom_target(python_package ALL DEPENDS ${python_package}/_operators.py)

if(SKBUILD)
    install(TARGETS python_native DESTINATION wgflash COMPONENT python)
    install(FILES ${python_package}/_operators.py DESTINATION wgflash COMPONENT python)
else()
    file(MAKE_DIRECTORY ${python_package})
    file(GLOB python_files CONFIGURE_DEPENDS python/wgflash/*)
    list(FILTER python_files EXCLUDE REGEX "__pycache__$")
    foreach(path IN LISTS python_files)
        get_filename_component(name ${path} NAME)
        file(CREATE_LINK ${path} ${python_package}/${name} SYMBOLIC)
    endforeach()
    file(CREATE_LINK ${runtimes} ${python_package}/wgflash-runtimes SYMBOLIC)
endif()
