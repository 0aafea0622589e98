cmake_minimum_required(VERSION 3.21)
project(app CXX)

find_package(gyre 0.1 REQUIRED COMPONENTS onnx)
add_executable(app ../app.cc)
target_link_libraries(app PRIVATE gyre::gyre gyre::onnx)

set_target_properties(app PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS app)
install(IMPORTED_RUNTIME_ARTIFACTS gyre::gyre gyre::onnx LIBRARY DESTINATION lib)
