# The WebAssembly modules of the JavaScript package: WASI reactors, with the driver in src/driver/web. All libraries are
# object libraries, so no archiver is needed; the linker drops what no export reaches.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
set(CMAKE_C_FLAGS_RELEASE "-Os -DNDEBUG")
add_compile_options(-mbulk-memory -mnontrapping-fptoint -msign-ext)
include_directories(js/native)

list(FILTER core_sources EXCLUDE REGEX "/src/driver/")
file(GLOB web_sources CONFIGURE_DEPENDS src/driver/probe.c src/driver/web/*.c js/native/runtime/*.c)
add_library(core_objects OBJECT ${base_sources} ${core_sources} ${web_sources})
wgflash_embed(core_objects wgf_shader_files wgsl/*.jinja wgsl/*/*.jinja ops/*/*.jinja)
wgflash_embed(core_objects wgf_tuning_files ../tuning/*.txt)

file(GLOB lab_engine_sources CONFIGURE_DEPENDS src/lab/*.c src/lab/standard/*.c src/lab/standard/*/*.c)
add_library(lab_objects OBJECT ${lab_engine_sources} ${op_lab_sources})

file(GLOB models_sources CONFIGURE_DEPENDS src/models/*.c)
add_library(models_objects OBJECT ${models_sources})

file(GLOB bridge_sources CONFIGURE_DEPENDS src/bridge/*.c)
add_library(bridge_objects OBJECT ${bridge_sources})
set_target_properties(bridge_objects PROPERTIES C_VISIBILITY_PRESET default)

# wgflash_module(NAME SOURCE...) makes NAME.wasm, with a copy of the core. js/scripts packs it as js/src/generated/NAME.ts.
function(wgflash_module name)
    add_executable(${name} ${ARGN})
    set_target_properties(${name} PROPERTIES SUFFIX .wasm)
    target_link_libraries(${name} PRIVATE core_objects)
    target_link_options(${name} PRIVATE -mexec-model=reactor -s -Wl,--export-dynamic -Wl,-z,stack-size=4194304)
    # The stack lies first, so that an overflow traps and spoils no data. Zig does that unasked, and refuses the option.
    if(NOT CMAKE_C_COMPILER MATCHES "zig(\\.exe)?$")
        target_link_options(${name} PRIVATE -Wl,--stack-first)
    endif()
endfunction()

file(GLOB main_sources CONFIGURE_DEPENDS js/native/*.c)
wgflash_module(main ${main_sources})
target_link_libraries(main PRIVATE bridge_objects lab_objects models_objects)

# Check, bench and tune. js/native/lab has a jansson.h of its own, through which src/lab/files reads what JavaScript parsed.
file(GLOB lab_sources CONFIGURE_DEPENDS js/native/lab/*.c src/lab/files/*.c src/lab/tune/*.c)
list(FILTER lab_sources EXCLUDE REGEX "/(tuning_file|model_cases)\\.c$")
wgflash_module(lab ${lab_sources})
target_include_directories(lab PRIVATE js/native/lab)
target_link_libraries(lab PRIVATE lab_objects)
wgflash_embed(lab lab_case_files ops/*/*.json lab/standard/*/*.json)
