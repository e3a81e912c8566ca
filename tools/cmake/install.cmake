# The install rules, the package that find_package(gridfold) reads, and the CPack archive.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/gridfold)
install(DIRECTORY include/gridfold TYPE INCLUDE)
install(TARGETS gridfold gridfold_dynamic EXPORT gridfold)
install(EXPORT gridfold NAMESPACE gridfold:: FILE gridfoldTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(gridfoldConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/gridfoldConfigVersion.cmake tools/cmake/gridfoldConfig.cmake tools/cmake/nccl.cmake
        DESTINATION ${package_dir})
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME gridfold-${PROJECT_VERSION})
  include(CPack)
endif()
