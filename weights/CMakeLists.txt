find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

signet_folder(weights)
target_link_libraries(signet_weights PUBLIC signet_io PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
