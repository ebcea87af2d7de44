# `cmake --install` installs the component `program`. The .deb adds `service`.
include(GNUInstallDirs)

if(WALPOST_ARCHIVE)
  target_sources(walpost PRIVATE ${CMAKE_CURRENT_LIST_DIR}/archive/relocate.cc)
  target_link_libraries(walpost PRIVATE sasl2)
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  TARGET walpost POST_BUILD
  COMMAND walpost manual > walpost.1
  COMMAND gzip -9nf walpost.1
  COMMAND walpost completion bash > walpost.bash
  COMMAND walpost completion zsh > _walpost
  COMMAND walpost completion fish > walpost.fish
  WORKING_DIRECTORY ${generated})

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
set(share ${CMAKE_INSTALL_DATADIR})
install(TARGETS walpost)
install(FILES ${generated}/walpost.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/walpost.bash DESTINATION ${share}/bash-completion/completions
        RENAME walpost)
install(FILES ${generated}/_walpost DESTINATION ${share}/zsh/vendor-completions)
install(FILES ${generated}/walpost.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES docker/monitoring/alerts.yml docker/monitoring/dashboard.json
        DESTINATION ${share}/walpost)
install(DIRECTORY sql DESTINATION ${share}/walpost)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(here ${CMAKE_CURRENT_LIST_DIR})
install(FILES ${here}/walpost.service ${here}/walpost-slots.service
        DESTINATION lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ${here}/environment ${here}/worker.properties
        DESTINATION /etc/walpost COMPONENT service EXCLUDE_FROM_ALL)
install(DIRECTORY DESTINATION /etc/walpost/connectors COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The walpost project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "relay from a PostgreSQL outbox to Kafka")
set(CPACK_PACKAGE_DESCRIPTION
    "Does the job of Kafka Connect with Debezium's PostgreSQL connector, from the
same connector config, and watches the lag of replication slots.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, libsasl2-modules-gssapi-mit, tzdata, passwd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${here}/conffiles ${here}/postinst ${here}/prerm
    ${here}/postrm)
include(CPack)
