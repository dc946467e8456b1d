# Whole models, on the core's public API alone.
file(GLOB models_sources CONFIGURE_DEPENDS src/models/*.c)
add_library(models_objects OBJECT ${models_sources})

# libwgflash hides its base layer, so this library has a copy of its own.
add_library(wgflash_models SHARED)
target_link_libraries(wgflash_models PRIVATE models_objects base_objects m PUBLIC wgflash)

add_library(models STATIC)
target_link_libraries(models PRIVATE models_objects PUBLIC core)
