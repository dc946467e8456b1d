# Each tests/drivers/NAME.c becomes the program <build>/tests/NAME, through which pytest reaches inner functions.
find_package(PkgConfig REQUIRED)
pkg_check_modules(driver_jansson REQUIRED IMPORTED_TARGET jansson)

file(GLOB driver_sources CONFIGURE_DEPENDS tests/drivers/*.c)
foreach(source IN LISTS driver_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(driver_${name} ${source})
    set_target_properties(driver_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY tests)
    target_include_directories(driver_${name} SYSTEM PRIVATE ${WEBGPU_INCLUDE_DIR})
    target_link_libraries(driver_${name} PRIVATE $<TARGET_NAME_IF_EXISTS:lab> $<TARGET_NAME_IF_EXISTS:formats>
                          $<TARGET_NAME_IF_EXISTS:models> core PkgConfig::driver_jansson ${CMAKE_DL_LIBS})
endforeach()

# tests/test_install.py links and runs the examples. Compiling them here gives them our warnings and clang-tidy.
file(GLOB example_sources CONFIGURE_DEPENDS examples/*.c)
add_library(example_objects OBJECT ${example_sources})
target_include_directories(example_objects SYSTEM PRIVATE ${WEBGPU_INCLUDE_DIR})
