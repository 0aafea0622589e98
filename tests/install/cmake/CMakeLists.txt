cmake_minimum_required(VERSION 3.16)
project(app CXX)

find_package(gyre 0.1 REQUIRED COMPONENTS onnx)
add_executable(app ../app.cc)
target_link_libraries(app PRIVATE gyre::gyre gyre::onnx)
