cmake_minimum_required(VERSION 3.24)
project(consumer CXX)

if(RUNNEL_URL)
  include(FetchContent)
  FetchContent_Declare(runnel GIT_REPOSITORY ${RUNNEL_URL} GIT_TAG ${RUNNEL_COMMIT})
  FetchContent_MakeAvailable(runnel)
else()
  find_package(runnel REQUIRED COMPONENTS static testing)
endif()

add_executable(shared main.cc)
target_link_libraries(shared PRIVATE runnel::runnel)

add_executable(static main.cc)
target_link_libraries(static PRIVATE runnel::static)
