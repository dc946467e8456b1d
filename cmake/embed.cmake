# wgflash_embed(TARGET SYMBOL PATTERN...) builds the text files under src/ that match into TARGET, as a table of
# wgf_embedded_file named SYMBOL. The build runs this same file as a script to write that table.
if(NOT CMAKE_SCRIPT_MODE_FILE)
    function(wgflash_embed target symbol)
        set(root ${PROJECT_SOURCE_DIR}/src)
        list(TRANSFORM ARGN PREPEND ${root}/ OUTPUT_VARIABLE patterns)
        file(GLOB files CONFIGURE_DEPENDS ${patterns})
        set(output ${PROJECT_BINARY_DIR}/generated/${symbol}.c)
        add_custom_command(
            OUTPUT ${output}
            COMMAND ${CMAKE_COMMAND} -DROOT=${root} "-DFILES=${files}" -DSYMBOL=${symbol} -DOUTPUT=${output}
                    -DBARE_SHADERS=${WGFLASH_WASM} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
            DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
            VERBATIM)
        target_sources(${target} PRIVATE ${output})
    endfunction()
    return()
endif()

set(arrays "")
set(rows "")
foreach(path IN LISTS FILES)
    file(RELATIVE_PATH name ${ROOT} ${path})
    string(MAKE_C_IDENTIFIER ${name} array)
    file(READ ${path} hex HEX)
    if(BARE_SHADERS AND name MATCHES "\\.jinja$")
        # Comments are over a quarter of the shaders' gzipped size. An empty one trims white space as a full one does.
        file(READ ${path} text)
        string(REGEX REPLACE "{#[^#]*(#[^}][^#]*)*#}" "{##}" text "${text}")
        string(REGEX REPLACE "(^|\n) *//[^\n]*" "\\1" text "${text}")
        string(HEX "${text}" hex)
    endif()
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}0};\n")
    string(APPEND rows "    {\"${name}\", (const char *)${array}},\n")
endforeach()
file(WRITE ${OUTPUT}
     "#include \"base/embedded.h\"\n${arrays}const wgf_embedded_file ${SYMBOL}[] = {\n${rows}    {0, 0},\n};\n")
