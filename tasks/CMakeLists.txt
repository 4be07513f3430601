find_package(nlohmann_json REQUIRED)

signet_folder(tasks)
target_link_libraries(signet_tasks PUBLIC signet_weights PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS SIGNET_VERSION="${PROJECT_VERSION}")
