find_package(GTest REQUIRED)

add_custom_target(unit_tests)

# One test program per folder, named after the layer that it tests.
foreach(layer base record config pgoutput envelope transform convert delivery pipeline relay
              postgres kafka)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cc)
  if(NOT sources)
    continue()
  endif()
  add_executable(${layer}_test ${sources})
  target_include_directories(${layer}_test PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${layer}_test PRIVATE WALPOST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${layer}_test PRIVATE walpost_${layer} GTest::gmock GTest::gtest_main)
  add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
  add_dependencies(unit_tests ${layer}_test)
endforeach()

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
