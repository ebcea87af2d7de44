cmake_minimum_required(VERSION 3.25)
project(walpost VERSION 0.1.0 LANGUAGES CXX)

option(WALPOST_TESTS "Build the unit tests, the simulator and the microbenchmarks" OFF)
option(WALPOST_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(WALPOST_FUZZ "Build the libFuzzer targets; needs clang" OFF)
option(WALPOST_EXAMPLES "Build the programs of tools/checkout, as the tests do" OFF)
option(WALPOST_ARCHIVE "Build the binary for tools/archive" OFF)
option(WALPOST_WERROR "Treat compiler warnings as errors" ${WALPOST_TESTS})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 32)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(WALPOST_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports these falsely inside std::string and std::optional.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
if(WALPOST_SANITIZE)
  set(CMAKE_CXX_FLAGS_DEBUG "-g1")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(WALPOST_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link
                      -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/ignored.txt)
endif()

find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl>=7.87)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(krb5 REQUIRED IMPORTED_TARGET mit-krb5-gssapi mit-krb5)
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(rapidjson REQUIRED IMPORTED_TARGET RapidJSON)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)

# One library per folder of src/. The arguments are what it depends on.
function(walpost_layer name)
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(walpost_${name} STATIC ${sources})
  target_include_directories(walpost_${name} PUBLIC include)
  target_link_libraries(walpost_${name} PUBLIC ${ARGN})
endfunction()

walpost_layer(base absl::status absl::statusor absl::strings absl::str_format absl::flat_hash_map
              absl::flat_hash_set absl::time absl::span absl::cleanup absl::function_ref
              spdlog::spdlog PkgConfig::pcre2 PkgConfig::rapidjson)
target_compile_definitions(walpost_base PUBLIC RAPIDJSON_HAS_STDSTRING=1
                           WALPOST_VERSION="${PROJECT_VERSION}")
walpost_layer(model walpost_base)
walpost_layer(text walpost_model)
walpost_layer(config walpost_base PkgConfig::yaml)
walpost_layer(pgoutput walpost_text)
walpost_layer(envelope walpost_text walpost_config OpenSSL::Crypto)
walpost_layer(transform walpost_text walpost_config)
walpost_layer(convert walpost_text walpost_config)
walpost_layer(position walpost_model)
walpost_layer(pipeline walpost_envelope walpost_transform walpost_convert)
walpost_layer(catalog walpost_position walpost_pgoutput walpost_config)
walpost_layer(ports walpost_catalog)
walpost_layer(engine walpost_ports walpost_pipeline)
walpost_layer(feed walpost_engine)
walpost_layer(net walpost_envelope PkgConfig::curl OpenSSL::Crypto)
walpost_layer(secrets walpost_net PkgConfig::krb5 Threads::Threads)
walpost_layer(postgres walpost_ports walpost_secrets PkgConfig::libpq Threads::Threads)
walpost_layer(kafka walpost_ports walpost_secrets PkgConfig::rdkafka)
walpost_layer(http walpost_base PkgConfig::httplib PkgConfig::prometheus OpenSSL::Crypto
              Threads::Threads)
walpost_layer(registry walpost_net walpost_convert)
walpost_layer(otlp walpost_secrets PkgConfig::zlib)
walpost_layer(ops walpost_feed walpost_otlp walpost_registry walpost_postgres walpost_kafka)
walpost_layer(monitor walpost_engine walpost_postgres walpost_http walpost_otlp)
walpost_layer(worker walpost_ops walpost_monitor)
walpost_layer(scratch walpost_ops)
walpost_layer(cli walpost_worker walpost_scratch CLI11::CLI11)

# Fails the build on an include that does not point down, and on SQL outside src/postgres.
file(GLOB_RECURSE layered CONFIGURE_DEPENDS src/*.cc include/*)
add_custom_command(
  OUTPUT layers.checked
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/src/layers.cmake
  COMMAND ${CMAKE_COMMAND} -E touch layers.checked
  DEPENDS src/layers.cmake ${layered}
  COMMENT "Checking the layers")
add_custom_target(layers DEPENDS layers.checked)

# The status page's files, each as a string literal.
foreach(name page.html page.css page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/worker/page/${name})
  file(READ src/worker/page/${name} text)
  file(CONFIGURE OUTPUT page/${name}.inc CONTENT [[R"page(@text@)page"]] @ONLY)
endforeach()
target_include_directories(walpost_worker PRIVATE ${PROJECT_BINARY_DIR}/page)

# The outbox table that `walpost init` proposes.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS sql/outbox.sql)
file(READ sql/outbox.sql text)
file(CONFIGURE OUTPUT sql/outbox.sql.inc CONTENT [[R"file(@text@)file"]] @ONLY)
set_property(SOURCE src/postgres/setup_sql.cc PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
set_property(SOURCE src/postgres/setup_sql.cc PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/sql)

# One unit in every build, so that CLI11 is compiled once.
file(GLOB flags CONFIGURE_DEPENDS src/cli/flags/*.cc)
add_library(walpost_main OBJECT src/cli/main.cc ${flags})
set_target_properties(walpost_main PROPERTIES UNITY_BUILD ON)
target_link_libraries(walpost_main PUBLIC walpost_cli)
add_executable(walpost)
target_link_libraries(walpost PRIVATE walpost_main)
add_dependencies(walpost layers)

include(tools/package/package.cmake)

if(WALPOST_EXAMPLES OR WALPOST_TESTS)
  add_subdirectory(tools/checkout_example)
endif()
if(WALPOST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
