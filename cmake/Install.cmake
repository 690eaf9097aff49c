include(GNUInstallDirs)

set(DRIFTBACK_INSTALL_RULES "" CACHE FILEPATH "A CMake file that installs the program in place of the usual rule")
if(DRIFTBACK_INSTALL_RULES)
  include("${DRIFTBACK_INSTALL_RULES}")
else()
  # The program then finds a cluster's libraries without their modules being loaded.
  set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${programs})
endif()
install(PROGRAMS jobs/driftback-job TYPE BIN)
install(DIRECTORY inputs jobs DESTINATION "${CMAKE_INSTALL_DATADIR}/driftback" PATTERN driftback-job EXCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md CHANGELOG.md TYPE DOC)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME "driftback-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR}")
include(CPack)
