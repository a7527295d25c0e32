# `cpack` in the build folder makes a .deb and a tarball.

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The Runnel project")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
# The shared libraries come from the binaries. The rest is what the headers need, then what `draw`
# and the test kit do, then what a static link does.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libabsl-dev, libprotobuf-dev, pkg-config")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "graphviz, libgmock-dev, libgtest-dev")
string(JOIN ", " CPACK_DEBIAN_PACKAGE_SUGGESTS
  libfarmhash-dev libgif-dev libisal-dev libjpeg-dev libleveldb-dev libpng-dev libre2-dev
  libsnappy-dev libtbb-dev libutf8proc-dev zlib1g-dev)

include(CPack)
