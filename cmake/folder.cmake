# signet_headers(TARGET SCOPE FOLDER) lets TARGET include "FOLDER/...".
# The source root is on no include path: each folder is reached through a link of its own, so an include of a
# folder that a target does not depend on fails to compile.
function(signet_headers target scope folder)
  set(root ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope} $<BUILD_INTERFACE:${root}>)
endfunction()

# signet_folder(FOLDER) makes the library signet_FOLDER of every .cpp file under the current folder.
function(signet_folder folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(signet_${folder} STATIC ${sources})
  signet_headers(signet_${folder} PUBLIC ${folder})
endfunction()
