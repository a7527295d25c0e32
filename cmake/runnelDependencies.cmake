# The system libraries that Runnel uses. Its own build and the installed package both read this.

find_package(PkgConfig REQUIRED)

# Those that the headers include. They are found by their CMake packages, since pkg-config takes
# minutes over the hundreds of modules in a recent Abseil.
set(RUNNEL_ABSEIL_PARTS flat_hash_map flat_hash_set status statusor str_format strings)
list(TRANSFORM RUNNEL_ABSEIL_PARTS PREPEND absl:: OUTPUT_VARIABLE RUNNEL_PUBLIC_TARGETS)
list(APPEND RUNNEL_PUBLIC_TARGETS protobuf::libprotobuf)

macro(runnel_find_public_dependencies mode)
  find_package(absl CONFIG ${mode} GLOBAL)
  find_package(Protobuf CONFIG QUIET GLOBAL)
  if(NOT TARGET protobuf::libprotobuf)
    find_package(Protobuf MODULE ${mode} GLOBAL)  # Debian's has no package file.
  endif()
endmacro()

# Those that only the library's own code calls.
set(RUNNEL_PRIVATE_MODULES libgif libisal libjpeg libpng libutf8proc snappy tbb zlib)
set(RUNNEL_PRIVATE_PLAIN_LIBRARIES farmhash leveldb re2)
set(RUNNEL_TESTING_MODULES gmock)

# Defines the target runnel_dependencies::<group>, if all of the group is there. `mode` is REQUIRED
# or QUIET.
function(runnel_find_dependencies group mode)
  set(target runnel_dependencies::${group})
  if(TARGET ${target})
    return()
  endif()
  set(libraries "")
  foreach(name IN LISTS RUNNEL_${group}_MODULES)
    pkg_check_modules(RUNNEL_${name} ${mode} IMPORTED_TARGET GLOBAL ${name})
    if(NOT TARGET PkgConfig::RUNNEL_${name})
      return()
    endif()
    list(APPEND libraries PkgConfig::RUNNEL_${name})
  endforeach()
  string(REPLACE QUIET "" required ${mode})
  foreach(name IN LISTS RUNNEL_${group}_PLAIN_LIBRARIES)
    find_library(RUNNEL_${name}_LIBRARY ${name} ${required})
    if(NOT RUNNEL_${name}_LIBRARY)
      return()
    endif()
    list(APPEND libraries ${RUNNEL_${name}_LIBRARY})
  endforeach()
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_link_libraries(${target} INTERFACE ${libraries})
endfunction()
