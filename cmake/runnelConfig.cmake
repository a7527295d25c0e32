# find_package(runnel) gives runnel::runnel and runnel::tensorflow_compat. It also gives
# runnel::static and runnel::testing where the libraries that those need are installed; name them as
# COMPONENTS to require them.

include(${CMAKE_CURRENT_LIST_DIR}/runnelDependencies.cmake)

runnel_find_public_dependencies(QUIET)
if(NOT TARGET absl::status OR NOT TARGET protobuf::libprotobuf)
  set(runnel_FOUND FALSE)
  set(runnel_NOT_FOUND_MESSAGE "Abseil or Protocol Buffers is not installed")
  return()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/runnelTargets.cmake)

runnel_find_dependencies(PRIVATE QUIET)
if(TARGET runnel_dependencies::PRIVATE)
  include(${CMAKE_CURRENT_LIST_DIR}/runnelStaticTargets.cmake)
endif()

runnel_find_dependencies(TESTING QUIET)
if(TARGET runnel_dependencies::TESTING)
  include(${CMAKE_CURRENT_LIST_DIR}/runnelTestingTargets.cmake OPTIONAL)
endif()

foreach(component IN LISTS runnel_FIND_COMPONENTS)
  if(runnel_FIND_REQUIRED_${component} AND NOT TARGET runnel::${component})
    set(runnel_FOUND FALSE)
    set(runnel_NOT_FOUND_MESSAGE "runnel::${component} is absent, or a library that it needs is")
  endif()
endforeach()
