# Files and the hub. libcurl is loaded at run time, so only its headers are needed here.
find_package(PkgConfig REQUIRED)
pkg_check_modules(FORMATS REQUIRED IMPORTED_TARGET jansson libutf8proc libpcre2-8 libcrypto)
pkg_check_modules(CURL_HEADERS REQUIRED libcurl)

file(GLOB_RECURSE formats_sources CONFIGURE_DEPENDS src/formats/*.c)
add_library(formats STATIC ${formats_sources})
target_include_directories(formats SYSTEM PRIVATE ${CURL_HEADERS_INCLUDE_DIRS})
target_link_libraries(formats PUBLIC models PkgConfig::FORMATS)
