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
