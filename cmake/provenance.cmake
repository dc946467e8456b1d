# wgflash_add_provenance(TARGET) builds the source's commit and dirty flag into TARGET, for `wgflash export`. Every
# build runs this same file as a script. It rewrites its output only if that changes, so nothing else is rebuilt.
if(NOT CMAKE_SCRIPT_MODE_FILE)
    function(wgflash_add_provenance target)
        set(output ${PROJECT_BINARY_DIR}/generated/provenance.c)
        add_custom_target(
            provenance
            COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${output}
                    -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
            BYPRODUCTS ${output}
            VERBATIM)
        add_dependencies(${target} provenance)
        target_sources(${target} PRIVATE ${output})
    endfunction()
    return()
endif()

cmake_minimum_required(VERSION 3.20)

# Without git, nothing vouches for the files, so they count as dirty. `git archive` puts the commit in the next line.
set(commit "$Format:%H$")
set(dirty true)
if(NOT commit MATCHES "^[0-9a-f]+$")
    set(commit unknown)
endif()

# A copy of the source may lie inside another project's repository.
if(EXISTS ${ROOT}/.git)
    set(git git --no-optional-locks -C ${ROOT})
    execute_process(COMMAND ${git} rev-parse --verify HEAD OUTPUT_VARIABLE head RESULT_VARIABLE head_status
                    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    # An untracked file counts, since the build finds its sources by pattern.
    execute_process(COMMAND ${git} status --porcelain --untracked-files=normal OUTPUT_VARIABLE changes
                    RESULT_VARIABLE changes_status ERROR_QUIET)
    if(head_status STREQUAL "0")
        set(commit ${head})
        if(changes_status STREQUAL "0" AND "${changes}" STREQUAL "")
            set(dirty false)
        endif()
    endif()
endif()

file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT
     "#include \"lab/export/export.h\"\nconst lab_provenance cli_provenance = {\"@commit@\", @dirty@};\n")
