find_package(GTest REQUIRED)

add_custom_target(unit_tests)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(WALPOST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# One test program for each folder of unit/. A folder tests the layer of its name, and may use those
# that the other arguments name.
function(walpost_test folder)
  file(GLOB sources CONFIGURE_DEPENDS unit/${folder}/*.cc)
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE $<TARGET_NAME_IF_EXISTS:walpost_${folder}> ${ARGN}
                        GTest::gmock GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
  add_dependencies(unit_tests ${folder}_test)
endfunction()

walpost_test(base)
walpost_test(text)
walpost_test(config)
walpost_test(pgoutput)
walpost_test(envelope)
walpost_test(transform walpost_pipeline)
walpost_test(convert)
walpost_test(pipeline)
walpost_test(allocation walpost_pipeline walpost_pgoutput)
walpost_test(position)
walpost_test(relay)
walpost_test(postgres)
walpost_test(kafka)
walpost_test(outbox)
walpost_test(worker)

# A copy of the courier that acknowledges what it has read instead of what Kafka has confirmed. The
# drills and the simulator must catch it.
set(courier ${PROJECT_SOURCE_DIR}/src/relay/courier.cc)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${courier})
file(READ ${courier} sound)
string(REPLACE "std::min(stored_.cursor.lsn, progress.checked_through())"
               "progress.checked_through()" faulty "${sound}")
if(faulty STREQUAL sound)
  message(FATAL_ERROR "${courier} has changed: plant the early acknowledgement anew")
endif()
file(CONFIGURE OUTPUT early_courier.cc CONTENT "${faulty}" @ONLY)
add_library(early_courier OBJECT ${CMAKE_CURRENT_BINARY_DIR}/early_courier.cc)
target_link_libraries(early_courier PUBLIC walpost_relay)

add_executable(walpost_planted)
target_link_libraries(walpost_planted PRIVATE early_courier walpost_main)

file(GLOB sources CONFIGURE_DEPENDS simulation/*.cc)
add_library(simulation OBJECT ${sources})
target_link_libraries(simulation PUBLIC walpost_relay)
add_executable(simulate)
target_link_libraries(simulate PRIVATE simulation)
add_executable(simulate_planted)
target_link_libraries(simulate_planted PRIVATE early_courier simulation)
add_dependencies(unit_tests simulate simulate_planted)
add_test(NAME simulation COMMAND simulate 100)
add_test(NAME simulation_catches_early_acknowledgement COMMAND simulate_planted 30)
set_tests_properties(simulation_catches_early_acknowledgement PROPERTIES
                     PASS_REGULAR_EXPRESSION "the slot was acknowledged too early")

# Without WALPOST_FUZZ these are only compiled, so that they keep up with the code.
file(GLOB sources CONFIGURE_DEPENDS fuzz/*_fuzz.cc)
add_custom_target(fuzzers)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  if(WALPOST_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} PRIVATE walpost_relay)
  add_dependencies(fuzzers ${name})
endforeach()

find_package(benchmark REQUIRED)
add_executable(event_benchmark ${PROJECT_SOURCE_DIR}/bench/micro/event_benchmark.cc)
target_link_libraries(event_benchmark PRIVATE walpost_relay benchmark::benchmark)
