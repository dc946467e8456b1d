# What `cmake --install` lays down. No file names the prefix, so an installation can be moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/wgflash)
set(runtime_dir ${CMAKE_INSTALL_LIBDIR}/wgflash-runtimes)
set(webgpu_include_dir ${CMAKE_INSTALL_INCLUDEDIR}/wgflash-runtimes)

# SOVERSION changes only if the ABI breaks, which appending fields and operators does not do.
set(libraries wgflash wgflash_models)
set_target_properties(${libraries} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
foreach(library IN LISTS libraries)
    target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
set_target_properties(wgflash_models PROPERTIES EXPORT_NAME models
                      INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
add_library(wgflash::wgflash ALIAS wgflash)
add_library(wgflash::models ALIAS wgflash_models)

install(TARGETS ${libraries} EXPORT wgflash-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/wgflash TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(WGFLASH_PROGRAM)
    install(TARGETS program)
endif()

# The runtimes, and their header for programs that link one of them. It stays off the usual include path, where it
# would hide the user's own.
install(DIRECTORY ${runtimes}/ DESTINATION ${runtime_dir} OPTIONAL)
install(FILES ${WEBGPU_INCLUDE_DIR}/webgpu.h DESTINATION ${webgpu_include_dir})

set(package_files ${PROJECT_BINARY_DIR}/package)
install(EXPORT wgflash-targets NAMESPACE wgflash:: DESTINATION ${package_dir})
configure_package_config_file(cmake/wgflash-config.cmake.in ${package_files}/wgflash-config.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS runtime_dir webgpu_include_dir)
write_basic_package_version_file(${package_files}/wgflash-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${package_files}/wgflash-config.cmake ${package_files}/wgflash-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name wgflash.pc wgflash-models.pc)
    configure_file(cmake/${name}.in ${package_files}/${name} @ONLY)
    install(FILES ${package_files}/${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
