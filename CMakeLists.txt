# Builds and installs the libraries, the headers and the command. The tests are Bazel's.
cmake_minimum_required(VERSION 3.24)
project(runnel
  VERSION 0.1.0
  DESCRIPTION "Builds, saves and runs dataflow graphs in TensorFlow's formats"
  LANGUAGES CXX)

option(RUNNEL_INSTALL "Install and package Runnel" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(cmake/runnelDependencies.cmake)
runnel_find_public_dependencies(REQUIRED)
runnel_find_dependencies(PRIVATE REQUIRED)
runnel_find_dependencies(TESTING QUIET)

include(cmake/Targets.cmake)
if(RUNNEL_INSTALL)
  include(cmake/Install.cmake)
  include(cmake/Package.cmake)
endif()
