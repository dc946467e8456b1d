# Builds the examples against an installed wgflash:
#   cmake -S examples -B /tmp/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/examples
cmake_minimum_required(VERSION 3.20)
project(wgflash_examples LANGUAGES C)

find_package(wgflash 0.1 REQUIRED)

add_executable(attention attention.c)
target_link_libraries(attention PRIVATE wgflash::wgflash m)

# This one calls WebGPU itself, so it links a runtime: your own, or one of those installed with wgflash.
find_library(WEBGPU_LIBRARY NAMES webgpu_dawn wgpu_native HINTS ${wgflash_RUNTIME_DIR} REQUIRED)
find_path(WEBGPU_INCLUDE_DIR webgpu.h HINTS ${wgflash_WEBGPU_INCLUDE_DIR} PATH_SUFFIXES webgpu REQUIRED)
add_executable(adopt adopt.c)
target_include_directories(adopt SYSTEM PRIVATE ${WEBGPU_INCLUDE_DIR})
target_link_libraries(adopt PRIVATE wgflash::wgflash ${WEBGPU_LIBRARY} m)
