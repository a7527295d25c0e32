# Sources are found by folder, as Bazel finds them.

pkg_check_modules(RUNNEL_HIGHWAY REQUIRED libhwy)

# Headers are included as runnel/<folder>/<file>.h, from these two roots.
set(linked ${PROJECT_BINARY_DIR}/include)
set(generated ${PROJECT_BINARY_DIR}/generated)
set(layers base proto tensor simd graph io ops executor cc_api testing compat)
file(MAKE_DIRECTORY ${linked}/runnel ${generated}/runnel/cc_api)
foreach(folder IN LISTS layers ITEMS cli)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${linked}/runnel/${folder} SYMBOLIC)
endforeach()

function(runnel_sources result)
  list(TRANSFORM ARGN APPEND /*.cc)
  file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# What a user of the headers needs.
function(runnel_use_headers target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${linked}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
  target_link_libraries(${target} PUBLIC ${RUNNEL_PUBLIC_TARGETS})
endfunction()

# The flags are those of bazel/rules.bzl, which gives the reasons. The kernels are tuned for -O2.
function(runnel_compile target)
  runnel_use_headers(${target})
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF
    POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-free-nonheap-object>
    -ffp-contract=off -fno-math-errno -fno-semantic-interposition -ffunction-sections
    -fdata-sections $<$<NOT:$<CONFIG:Debug>>:-O2>)
  target_compile_definitions(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:NDEBUG>)
endfunction()

# runnel_objects(target sources... [PRECOMPILE headers...]). Most of the time for a source file would
# otherwise go on its headers. A target that names none shares those of runnel_core.
function(runnel_objects target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" PRECOMPILE)
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${arg_UNPARSED_ARGUMENTS})
  runnel_compile(${target})
  target_link_libraries(${target} PRIVATE runnel_dependencies::PRIVATE)
  # Outside the vector loops, padding and a cold twin for each function cost more room than they
  # save time.
  target_compile_options(${target} PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:-falign-functions=4 -fno-align-jumps -fno-reorder-blocks-and-partition>)
  if(arg_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE ${arg_PRECOMPILE})
  else()
    target_precompile_headers(${target} REUSE_FROM runnel_core)
  endif()
endfunction()

# The messages.
file(GLOB protos RELATIVE ${linked} CONFIGURE_DEPENDS ${linked}/runnel/proto/*.proto)
list(TRANSFORM protos REPLACE "(.+)proto$" "${generated}/\\1pb.cc" OUTPUT_VARIABLE proto_sources)
list(TRANSFORM protos REPLACE "(.+)proto$" "${generated}/\\1pb.h" OUTPUT_VARIABLE proto_headers)
list(TRANSFORM protos PREPEND ${linked}/ OUTPUT_VARIABLE proto_files)
add_custom_command(
  OUTPUT ${proto_sources} ${proto_headers}
  COMMAND protobuf::protoc -I${linked} --cpp_out=${generated} ${protos}
  DEPENDS ${proto_files}
  VERBATIM)
set_source_files_properties(${proto_sources} PROPERTIES COMPILE_OPTIONS -w)

# The accessors and the verifier for .tflite files. FlatBuffers' library is not linked.
find_program(RUNNEL_FLATC flatc REQUIRED)
find_path(RUNNEL_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h REQUIRED)
set(tflite_schema ${generated}/runnel/io/tflite/schema_generated.h)
add_custom_command(
  OUTPUT ${tflite_schema}
  COMMAND ${RUNNEL_FLATC} --cpp --scoped-enums -o ${generated}/runnel/io/tflite
    ${PROJECT_SOURCE_DIR}/io/tflite/schema.fbs
  DEPENDS ${PROJECT_SOURCE_DIR}/io/tflite/schema.fbs
  VERBATIM)

# simd/BUILD.bazel gives the reasons for the definitions. Highway's library is not linked.
runnel_sources(sources simd)
add_library(runnel_simd OBJECT EXCLUDE_FROM_ALL ${sources})
runnel_compile(runnel_simd)
target_include_directories(runnel_simd PRIVATE ${linked}/runnel)
target_include_directories(runnel_simd SYSTEM PRIVATE ${RUNNEL_HIGHWAY_INCLUDE_DIRS})
target_compile_definitions(runnel_simd PRIVATE hwy=runnel_hwy
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
# Highway's own headers are read once for each target, so they cannot be precompiled.
target_precompile_headers(runnel_simd PRIVATE <algorithm> <cmath> <memory> <vector>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_precompile_headers(runnel_simd PRIVATE <immintrin.h>)
  # GCC 12 warns of that header's own code, unless Highway is the one to include it.
  target_compile_options(runnel_simd PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>)
endif()

# Code in which no run spends its time, and loading a model very little, is compiled for size.
function(runnel_cold_objects target)
  runnel_objects(${target} ${ARGN})
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
endfunction()

# All that the wrappers' generator needs.
runnel_sources(sources base tensor graph io ops)
runnel_sources(tflite_sources io/tflite)
runnel_sources(cold_sources base/files io/checkpoint io/saved_model ops/files)
set(cold_protos graph_debug_info object_graph op_def saved_model saver structured_value)
list(TRANSFORM cold_protos REPLACE ".+" "${generated}/runnel/proto/\\0.pb.cc")
list(APPEND cold_sources ${cold_protos}
  graph/functions/function_export.cc graph/get_node_attr.cc graph/graph_summary.cc
  graph/lowering/frames.cc graph/lowering/old_containers.cc graph/lowering/raising.cc
  graph/lowering/references.cc graph/lowering/switches.cc graph/op_census.cc graph/schema/op_def.cc
  ops/control/functions.cc ops/control/reports.cc ops/control/switches.cc ops/custom/lone_node.cc
  ops/custom/node_def_builder.cc ops/custom/register_op.cc ops/lists/old_containers.cc
  tensor/tensor_text.cc)
list(APPEND sources ${proto_sources})
list(REMOVE_ITEM sources ${tflite_sources} ${cold_sources})
set(core_headers
  <algorithm> <cmath> <map> <mutex> <absl/container/flat_hash_map.h>
  <runnel/base/errors.h> <runnel/base/hash_tables.h> <runnel/base/interruption.h>
  <runnel/graph/graph.h> <runnel/graph/inference/shape_rules.h> <runnel/graph/schema/op_builder.h>
  <runnel/graph/subgraph.h> <runnel/ops/kernel/kernel.h> <runnel/proto/graph.pb.h>
  <runnel/tensor/runtime_types.h>)
runnel_objects(runnel_core ${sources} ${proto_headers} PRECOMPILE ${core_headers})
runnel_cold_objects(runnel_cold_core ${cold_sources} PRECOMPILE ${core_headers})
add_dependencies(runnel_cold_core runnel_core)
# Eigen is all headers, and only a few files include it.
find_path(RUNNEL_EIGEN_INCLUDE eigen3/Eigen/Core REQUIRED)
target_include_directories(runnel_core SYSTEM PRIVATE ${RUNNEL_EIGEN_INCLUDE})
runnel_cold_objects(runnel_tflite ${tflite_sources} ${tflite_schema} PRECOMPILE
  <runnel/io/tflite/operators/rules.h>)
add_dependencies(runnel_tflite runnel_core)
# It defines a macro before FlatBuffers' headers.
set_source_files_properties(io/tflite/operators/custom_options.cc PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON)
# These convert weights, element by element.
set_source_files_properties(io/tflite/constant.cc io/tflite/sparse.cc PROPERTIES
  COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2> SKIP_PRECOMPILE_HEADERS ON)
target_include_directories(runnel_tflite SYSTEM PRIVATE ${RUNNEL_FLATBUFFERS_INCLUDE})

runnel_sources(generator_sources cc_api/generator)
runnel_objects(runnel_generator_objects ${generator_sources})
add_executable(runnel_generator EXCLUDE_FROM_ALL)
target_link_libraries(runnel_generator PRIVATE
  runnel_generator_objects runnel_core runnel_cold_core runnel_tflite runnel_simd)
set(wrappers ${generated}/runnel/cc_api/op_wrappers)
add_custom_command(
  OUTPUT ${wrappers}.h ${wrappers}.cc
  COMMAND runnel_generator ${wrappers}.h ${wrappers}.cc ${generated}/ops.md
  DEPENDS runnel_generator
  VERBATIM)
set_source_files_properties(${wrappers}.cc PROPERTIES
  COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1> SKIP_PRECOMPILE_HEADERS ON)

runnel_sources(sources executor cc_api)
runnel_sources(cold_sources cc_api/gradients cc_api/inspection cc_api/models cc_api/training)
list(REMOVE_ITEM cold_sources cc_api/models/model.cc)
list(APPEND cold_sources cc_api/function_builder.cc cc_api/functional_ops.cc
  executor/freeze.cc executor/profile_report.cc executor/profile_trace.cc)
list(REMOVE_ITEM sources ${generator_sources} ${cold_sources})
runnel_objects(runnel_api ${sources} ${wrappers}.cc)
find_path(RUNNEL_JSON_INCLUDE nlohmann/json.hpp REQUIRED)
target_include_directories(runnel_api SYSTEM PRIVATE ${RUNNEL_JSON_INCLUDE})

runnel_cold_objects(runnel_cold ${cold_sources} PRECOMPILE
  <runnel/cc_api/runnel.h> <runnel/cc_api/gradients/context.h> <runnel/graph/graph_editor.h>)
add_dependencies(runnel_cold runnel_api)

# runnel::runnel is the shared library, and runnel::static the same as an archive.
# Of each inline function the linker keeps the first copy, so those compiled for speed come first.
set(objects simd core api cold_core tflite cold)
list(TRANSFORM objects REPLACE ".+" "$<TARGET_OBJECTS:runnel_\\0>")
add_library(runnel SHARED ${objects})
add_library(runnel_static STATIC ${objects})
foreach(target runnel runnel_static)
  runnel_use_headers(${target})
  target_link_libraries(${target} PRIVATE runnel_dependencies::PRIVATE)
endforeach()
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(runnel PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${exports} INSTALL_RPATH_USE_LINK_PATH ON)
target_link_options(runnel PRIVATE
  LINKER:--version-script=${exports},--gc-sections,--as-needed,--no-undefined,-Bsymbolic-functions)
# Many instances of templates have the same code, and nothing tells them apart by their addresses.
include(CheckLinkerFlag)
check_linker_flag(CXX "-fuse-ld=gold;LINKER:--icf=all" RUNNEL_FOLDS_FUNCTIONS)
if(RUNNEL_FOLDS_FUNCTIONS)
  target_link_options(runnel PRIVATE -fuse-ld=gold LINKER:--icf=all)
endif()
set_target_properties(runnel_static PROPERTIES OUTPUT_NAME runnel EXPORT_NAME static)
add_library(runnel::runnel ALIAS runnel)
add_library(runnel::static ALIAS runnel_static)

if(TARGET runnel_dependencies::TESTING)
  runnel_sources(sources testing)
  add_library(runnel_testing STATIC ${sources})
  runnel_compile(runnel_testing)
  target_link_libraries(runnel_testing PUBLIC runnel runnel_dependencies::TESTING)
  set_target_properties(runnel_testing PROPERTIES EXPORT_NAME testing)
  add_library(runnel::testing ALIAS runnel_testing)
endif()

# The tensorflow/ headers have a root of their own, so that only programs that ask for them see them.
set(forwarding ${PROJECT_BINARY_DIR}/tensorflow_compat)
set(forwarding_destination ${CMAKE_INSTALL_INCLUDEDIR}/runnel/tensorflow_compat)
set(forwarding_inputs
  ${PROJECT_SOURCE_DIR}/compat/generate_headers.sh ${PROJECT_SOURCE_DIR}/compat/headers.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${forwarding_inputs})
execute_process(COMMAND sh ${forwarding_inputs} ${forwarding} COMMAND_ERROR_IS_FATAL ANY)
runnel_sources(sources compat)
add_library(runnel_tensorflow_compat STATIC ${sources})
runnel_compile(runnel_tensorflow_compat)
target_link_libraries(runnel_tensorflow_compat PUBLIC runnel)
target_include_directories(runnel_tensorflow_compat PUBLIC
  $<BUILD_INTERFACE:${forwarding}> $<INSTALL_INTERFACE:${forwarding_destination}>)
set_target_properties(runnel_tensorflow_compat PROPERTIES EXPORT_NAME tensorflow_compat)
add_library(runnel::tensorflow_compat ALIAS runnel_tensorflow_compat)

if(RUNNEL_INSTALL)
  find_path(RUNNEL_CLI11_INCLUDE CLI/CLI.hpp REQUIRED)
  runnel_sources(sources cli)
  runnel_objects(runnel_command_objects ${sources})
  add_dependencies(runnel_command_objects runnel_api)
  target_include_directories(runnel_command_objects SYSTEM PRIVATE
    ${RUNNEL_CLI11_INCLUDE} ${RUNNEL_JSON_INCLUDE})
  # These take long to optimise, and run for microseconds.
  set_source_files_properties(cli/command_line.cc cli/json_output.cc cli/literal.cc PROPERTIES
    COMPILE_OPTIONS -Og SKIP_PRECOMPILE_HEADERS ON)
  add_executable(runnel_command)
  target_link_libraries(runnel_command PRIVATE runnel_command_objects runnel_static)
  target_link_options(runnel_command PRIVATE LINKER:--gc-sections,--as-needed)
  set_target_properties(runnel_command PROPERTIES OUTPUT_NAME runnel INSTALL_RPATH_USE_LINK_PATH ON)
else()
  # Inside another project, only what that links is built.
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
endif()
