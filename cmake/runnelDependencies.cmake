# The system libraries that Runnel uses. Its own build and the installed package both read this.

find_package(PkgConfig REQUIRED)

# Those that the headers include.
set(RUNNEL_PUBLIC_MODULES
  absl_flat_hash_map absl_flat_hash_set absl_status absl_statusor absl_str_format absl_strings
  protobuf)
# Those that only the library's own code calls.
set(RUNNEL_PRIVATE_MODULES kissfft-float libgif libisal libjpeg libpng libutf8proc re2 tbb zlib)
set(RUNNEL_PRIVATE_PLAIN_LIBRARIES farmhash leveldb)  # These have no pkg-config module.
set(RUNNEL_TESTING_MODULES gmock)

# Defines the target PkgConfig::RUNNEL_<group>, if all of the group is there. `mode` is REQUIRED or
# QUIET.
function(runnel_find_dependencies group mode)
  if(TARGET PkgConfig::RUNNEL_${group})
    return()
  endif()
  set(plain_libraries "")
  foreach(name IN LISTS RUNNEL_${group}_PLAIN_LIBRARIES)
    string(REPLACE QUIET "" required ${mode})
    find_library(RUNNEL_${name}_LIBRARY ${name} ${required})
    if(NOT RUNNEL_${name}_LIBRARY)
      return()
    endif()
    list(APPEND plain_libraries ${RUNNEL_${name}_LIBRARY})
  endforeach()
  pkg_check_modules(RUNNEL_${group} ${mode} IMPORTED_TARGET GLOBAL ${RUNNEL_${group}_MODULES})
  if(TARGET PkgConfig::RUNNEL_${group})
    target_link_libraries(PkgConfig::RUNNEL_${group} INTERFACE ${plain_libraries})
  endif()
endfunction()
