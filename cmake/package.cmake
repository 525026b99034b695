# What `cpack` makes: a .deb and a tarball.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_VENDOR "")
set(CPACK_PACKAGE_CONTACT "Shakedown maintainers <maintainers@shakedown.invalid>" CACHE STRING
  "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "accepts or rejects a GPU cluster against a contract")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"Shakedown tests the nodes, fabric, storage and jobs of a GPU cluster, or reads
the logs of other tools, and holds the results against what was agreed. It
names the place that falls short, and leaves a verdict that the other side can
recompute from the raw logs.")

# The compiler knows the target even where CMake was not told of a cross build.
execute_process(COMMAND ${CMAKE_C_COMPILER} -dumpmachine OUTPUT_VARIABLE machine)
string(REGEX MATCH "^[^-]+" machine "${machine}")
set(debian_x86_64 amd64)
set(debian_aarch64 arm64)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${debian_${machine}})
set(CPACK_PACKAGE_FILE_NAME shakedown-${PROJECT_VERSION}-linux-${machine})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
# Signatures and the ssh launcher; the inference and S3 probes; the verbs probe; the inventory.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "openssh-client (>= 1:8.1), libcurl4 | libcurl3-gnutls, libibverbs1, ibverbs-providers, pciutils")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "ethtool, fio, infiniband-diags, ipmitool, kubernetes-client | kubectl, openmpi-bin, perftest, \
python3-torch, slurm-client, sudo")

set(CPACK_SHAKEDOWN_PROGRAM ${PROJECT_BINARY_DIR}/shakedown)
set(CPACK_SHAKEDOWN_MISSING_NOTICES ${missing_notices})
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/package_each.cmake)
install(SCRIPT cmake/package_tree.cmake)
# `git archive` makes the source's tarball. CPack's would take in builds and evidence.
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
file(REMOVE ${PROJECT_BINARY_DIR}/CPackSourceConfig.cmake)
