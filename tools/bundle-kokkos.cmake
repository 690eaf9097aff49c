# Install rules for a build against the Kokkos of tools/unpack-kokkos. The installed program must not need the
# checkout, so the unpacked libraries go with it, and bin/driftback is a script that starts it with them.
set(unpacked "${DRIFTBACK_UNPACKED}")
set(lib "usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
file(GLOB libraries "${unpacked}/kokkos/${lib}/*.so.*" "${unpacked}/runtime/${lib}/*.so*")
file(GLOB loader RELATIVE "${unpacked}/runtime/${lib}" "${unpacked}/runtime/${lib}/ld-linux*")
install(PROGRAMS ${libraries} DESTINATION lib/driftback)
file(GLOB notices "${unpacked}/*/usr/share/doc/*/copyright")
foreach(notice ${notices})
  cmake_path(GET notice PARENT_PATH package)
  cmake_path(GET package FILENAME package)
  file(REAL_PATH "${notice}" notice)
  install(FILES "${notice}" DESTINATION "${CMAKE_INSTALL_DOCDIR}/bundled/${package}")
endforeach()

if(loader)
  set(start "exec \"$lib/${loader}\" --inhibit-rpath '' --library-path \"$libraries\"")
else()
  set(start "LD_LIBRARY_PATH=$libraries exec")
endif()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/bundle/driftback" @ONLY CONTENT [[
#!/bin/sh
lib=$(dirname "$(readlink -f "$0")")/../lib/driftback
libraries=$lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
@start@ "$lib/driftback" "$@"
]])
install(TARGETS driftback DESTINATION lib/driftback)
install(PROGRAMS "${PROJECT_BINARY_DIR}/bundle/driftback" TYPE BIN)
