set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(checkout_service service.cc)
target_link_libraries(checkout_service PRIVATE PkgConfig::httplib PkgConfig::libpq PkgConfig::rdkafka
                      Threads::Threads)

add_executable(checkout_consumer consumer.cc)
target_link_libraries(checkout_consumer PRIVATE PkgConfig::libpq PkgConfig::rdkafka)

# walpost's own objects, with a crash point linked in between them and librdkafka.
add_executable(checkout_doomed_relay doomed_relay.cc)
target_link_libraries(checkout_doomed_relay PRIVATE walpost_main)
target_link_options(checkout_doomed_relay PRIVATE LINKER:--wrap=rd_kafka_conf_set_dr_msg_cb)

add_custom_target(checkout)
add_dependencies(checkout checkout_service checkout_consumer checkout_doomed_relay)
