find_package(nlohmann_json REQUIRED)

signet_folder(weights)
target_link_libraries(signet_weights PUBLIC signet_models signet_io PRIVATE nlohmann_json::nlohmann_json)
