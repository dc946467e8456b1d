# The toolchain of the JavaScript package. js/scripts/tools.mjs finds the compiler.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(WGFLASH_WASM ON)

# CMake's trial program would be neither a command nor a reactor, and the compiler has been tried already.
set(CMAKE_C_COMPILER_WORKS ON)
